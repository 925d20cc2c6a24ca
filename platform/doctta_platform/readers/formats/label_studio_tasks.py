"""A Label Studio task from either of its exports, with each region's results joined."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import AliasChoices, Field, RootModel

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Characters, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import page_if_known
from doctta_platform.readers.files import LongText, Points, Record, Side, checked

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_BOOKKEEPING = {"annotator", "annotation_id", "created_at", "updated_at", "lead_time", "id"}


@dataclass(frozen=True)
class Region:
    id: str
    outline: tuple[float, ...] = ()
    """In percent of the image."""
    characters: Characters | None = None
    text: str = ""
    label: str = ""
    page: int = 0
    size: Page | None = None
    to_name: str = ""


@dataclass(frozen=True)
class Task:
    data: dict[str, Any]
    regions: list[Region]
    annotated: bool


class _Sized(Record):
    original_width: Side | None = None
    original_height: Side | None = None


class _Value(_Sized):
    x: float | None = None
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: _Finite = 0
    points: Points | None = None
    start: int | LongText | None = Field(default=None, union_mode="left_to_right")
    end: int | LongText | None = Field(default=None, union_mode="left_to_right")
    text: list[str] | LongText | None = None
    labels: tuple[str, ...] = Field(
        default=(), validation_alias=AliasChoices("labels", "rectanglelabels", "polygonlabels")
    )


class _Result(_Sized):
    id: str | None = None
    value: _Value = _Value()
    item_index: int | None = None
    to_name: str = ""


class _Annotation(Record):
    result: tuple[_Result, ...] = ()
    was_cancelled: bool = False
    ground_truth: bool = False


class _FullTask(Record):
    data: dict[LongText, Any]
    annotations: tuple[_Annotation, ...] = Field(
        default=(), validation_alias=AliasChoices("annotations", "completions")
    )
    predictions: tuple[_Annotation | int, ...] = ()


def is_task(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    is_minimal = "annotation_id" in record or (
        "annotator" in record and "tokens" not in record and "words" not in record
    )
    return isinstance(record.get("data"), dict) or is_minimal


def task_of(record: Any, where: str) -> Task:
    if not isinstance(record, dict):
        raise UserError(f"{where}: a task should be keys with values")
    if not isinstance(record.get("data"), dict):
        return _minimal_task(record, where)
    task = checked(_FullTask, record, where)
    made = [one for one in task.annotations if not one.was_cancelled]
    # The one marked as the truth, or else the latest.
    chosen = sorted(made, key=lambda one: one.ground_truth) or task.predictions
    results = chosen[-1].result if chosen and isinstance(chosen[-1], _Annotation) else ()
    regions: dict[str, Region] = {}
    for number, result in enumerate(results):
        size = page_if_known(result.original_width, result.original_height)
        region = _region(result.id or f"#{number}", result.value, size, where)
        region = replace(region, page=result.item_index or 0, to_name=result.to_name)
        regions[region.id] = _joined(regions.get(region.id), region)
    return Task(task.data, list(regions.values()), annotated=bool(made))


def _minimal_task(record: dict[str, Any], where: str) -> Task:
    """JSON-MIN names each list after its tag, and has no ids: only their shapes tell them apart."""
    content = {key: value for key, value in record.items() if key not in _BOOKKEEPING}
    drawn = {key: value for key, value in content.items() if _is_list_of(value, dict)}
    regions: dict[Any, Region] = {}
    for values in checked(RootModel[dict[str, list[_Value]]], drawn, where).root.values():
        seen: dict[Any, int] = {}
        for value in values:
            size = page_if_known(value.original_width, value.original_height)
            region = _region(f"#{len(regions)}", value, size, where)
            place = (region.outline, region.characters)
            seen[place] = seen.get(place, 0) + 1
            regions[place, seen[place]] = _joined(regions.get((place, seen[place])), region)
    data = {key: value for key, value in content.items() if key not in drawn}
    found = [region for region in regions.values() if region.outline or region.characters]
    lists = [
        value for key, value in data.items() if key != "words" and _is_list_of(value, (str, list))
    ]
    texts = data.get("transcription", lists[0] if lists and "boxes" not in data else None)
    if texts is not None and any(region.outline for region in found):
        texts = texts if isinstance(texts, list) else [texts]
        if len(texts) != len(found):
            raise UserError(
                f"{where}: {len(texts)} transcriptions for {len(found)} regions, and JSON-MIN does"
                " not say which is whose; export as JSON"
            )
        spelt = (" ".join(map(str, one)) if isinstance(one, list) else str(one) for one in texts)
        found = [replace(region, text=text) for region, text in zip(found, spelt, strict=True)]
    return Task(data, found, annotated=bool(found or record.get("annotation_id")))


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, kind) for one in value)


def _region(name: str, value: _Value, size: Page | None, where: str) -> Region:
    if isinstance(value.start, str) or isinstance(value.end, str):
        raise UserError(f"{where}: spans in HTML or in dialogue are not supported")
    return Region(
        id=name,
        # A polygon's points are in the order of the clicks, which says nothing of its text's way.
        outline=box_around(value.points) if value.points else _corners(value, size or Page(1, 1)),
        characters=None if value.start is None or value.end is None else (value.start, value.end),
        text=" ".join(value.text) if isinstance(value.text, list) else value.text or "",
        label=value.labels[0] if value.labels else "",
        size=size,
    )


def _corners(value: _Value, size: Page) -> tuple[float, ...]:
    """A rectangle is turned clockwise about its top left corner, in pixels."""
    if value.x is None:
        return ()
    aspect, angle = size.width / size.height, math.radians(value.rotation)
    cos, sin = math.cos(angle), math.sin(angle)
    corners = []
    for across, down in ((0, 0), (value.width, 0), (value.width, value.height), (0, value.height)):
        corners += [
            value.x + across * cos - down * sin / aspect,
            value.y + across * sin * aspect + down * cos,
        ]
    return tuple(corners)


def _joined(earlier: Region | None, later: Region) -> Region:
    if earlier is None:
        return later
    return Region(**{name: value or getattr(later, name) for name, value in vars(earlier).items()})
