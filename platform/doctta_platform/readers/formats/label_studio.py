"""Label Studio's JSON and JSON-MIN exports, of regions on images and of spans in text.

Only annotations are labels. A task that has just predictions gives its words.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from doctta_platform.documents.document import BOX_SCALE, LabelledDocument
from doctta_platform.documents.tags import OUTSIDE, first_tag
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.files import MAX_WORDS, Points, Record, Side, checked
from doctta_platform.readers.formats.label_studio_tasks import Region, Task, is_task, task_of
from doctta_platform.readers.formats.plain_text import bounded_text, with_spans
from doctta_platform.readers.formats.shapes import first_record
from doctta_platform.readers.images import SCAN_SUFFIXES, image_folders, image_named
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

PERCENT = 100
BETWEEN_LINES = "-line-"
"""Regions whose ids agree up to this are the lines of one entity."""

# Earlier releases wrote ~, which Label Studio's ids should not have.
_LINE_OF_AN_ENTITY = re.compile(f"(~|{BETWEEN_LINES}).*")
_UPLOADED = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")
_MOST_LABELLED_REGIONS = 2_000


class _OwnWords(Record):
    """What `predict` puts in a task's data, so that it can be added back."""

    words: list[str] | None = None
    boxes: tuple[Points, ...] = ()
    width: Side | None = None
    height: Side | None = None
    document: str | None = None
    page: int = 1
    pages: int = 1
    key: str = ""
    """The same for all the pages of one document."""


class _OwnPage(NamedTuple):
    name: str
    task: Task
    own: _OwnWords
    where: str


def recognises(source: Source) -> bool:
    return is_task(first_record(source))


def read(source: Source) -> Iterator[LabelledDocument]:
    ours: dict[str, dict[int, _OwnPage]] = {}
    for number, (where, record) in enumerate(source.records, start=1):
        task = task_of(record, where)
        is_ours = "boxes" in task.data or "document" in task.data
        own, image = checked(_OwnWords, task.data if is_ours else {}, where), _image_of(task)
        name = own.document or PureWindowsPath(_names_of(image)[-1]).stem
        name = name or f"{source.file.stem}-{number}"
        has_text = "text" in task.data or any(one.characters for one in task.regions)
        if own.words is not None:
            ours.setdefault(own.key or where, {})[own.page] = _OwnPage(name, task, own, where)
        elif any(one.outline for one in task.regions) or (image and not has_text):
            yield _pages(task, image, name, source, where)
        else:
            yield _text(task, name if own.document else f"{source.file.stem}-{number}", where)
    for by_number in ours.values():
        pages = [by_number[number] for number in sorted(by_number)]
        is_whole = (
            len(pages) == pages[0].own.pages and len({one.task.annotated for one in pages}) == 1
        )
        if is_whole:
            yield _added_back(pages, pages[0].name, source)
        else:
            yield from (_added_back([one], f"{one.name}-{one.own.page}", source) for one in pages)


def _added_back(pages: Sequence[_OwnPage], name: str, source: Source) -> LabelledDocument:
    builder = DocumentBuilder(source, name, pages[0].where, picture=None)
    for _, task, own, where in pages:
        words = own.words or []
        if len(words) != len(own.boxes):
            raise UserError(f"{where}: {len(words)} words, but {len(own.boxes)} boxes")
        scale = PERCENT / BOX_SCALE
        pieces = [
            Piece.within(*pair).scaled(scale, scale) for pair in zip(words, own.boxes, strict=True)
        ]
        regions = [region for region in task.regions if region.outline]
        builder.add_page(
            page_if_known(own.width, own.height), _labelled(pieces, regions, where), PERCENT
        )
    return builder.finish(pages[0].task.annotated)


def _image_of(task: Task) -> str:
    """The file's path, from a URL such as /data/local-files/?d=scans/a.png or s3://b/a.png?sig=1."""
    for value in task.data.values():
        if isinstance(value, str) and not value.startswith("data:"):
            for part in re.split(r"[?&=]", unquote(value[:2000])):
                if part.lower().endswith(SCAN_SUFFIXES) and "\n" not in part:
                    return part
    return ""


def _names_of(image: str) -> list[str]:
    """As Label Studio has it and, if it was uploaded, without the prefix that it was given."""
    return [PureWindowsPath(image).name, *_UPLOADED.findall(image)]


def _picture_of(image: str, source: Source) -> Path | None:
    names = _names_of(image)
    if (picture := image_named(names, source.file)) or len(names) == 1:
        return picture
    # An upload's name has lost its spaces, and all signs but - and the full stop.
    files = (file for folder in image_folders(source.file) for file in sorted(folder.glob("*")))
    spelt = ((re.sub(r"[^-\w.]", "", file.name.strip().replace(" ", "_")), file) for file in files)
    return next((file for name, file in spelt if name == names[-1]), None)


def _text(task: Task, name: str, where: str) -> LabelledDocument:
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    if not texts:
        raise UserError(f"{where}: the task has neither a text nor an image")
    named = [key for key in (*(one.to_name for one in task.regions), "text") if key in texts]
    document = bounded_text(name, texts[named[0]] if named else max(texts.values(), key=len), where)
    if not task.annotated:
        return LabelledDocument.without_labels(document)
    spans = ((*one.characters, one.label) for one in task.regions if one.characters)
    return with_spans(document, spans, where)


def _pages(task: Task, image: str, name: str, source: Source, where: str) -> LabelledDocument:
    picture = _picture_of(image, source) if image else None
    builder = DocumentBuilder(source, name, where, picture)
    regions = [region for region in task.regions if region.outline]
    if any(region.text for region in regions):
        pages = sorted({region.page for region in regions})
        builder.expect_pages([page + 1 for page in pages])
        for page in pages:
            here = [region for region in regions if region.page == page]
            pieces = [Piece.within(one.text, one.outline, True, one.label) for one in here]
            wordless = [region for region in here if not region.text]
            builder.add_page(here[0].size, _labelled(pieces, wordless, where), PERCENT)
    elif picture:
        for page, scan in enumerate(source.scans(picture, words=True)):
            source.pages_by_ocr += scan.by_ocr
            shares = (PERCENT / scan.page.width, PERCENT / scan.page.height)
            pieces = [piece.scaled(*shares) for piece in scan.pieces]
            here = [region for region in regions if region.page == page]
            builder.add_page(scan.page, _labelled(pieces, here, where), PERCENT, scan.image)
    else:
        raise UserError(
            f"{where}: its regions have no transcription; put the image {_names_of(image)[-1]}"
            " beside the export, and its words will be read by OCR"
        )
    return builder.finish(task.annotated)


def _labelled(pieces: Sequence[Piece], regions: Sequence[Region], where: str) -> list[Piece]:
    """A piece without a label takes that of a region that holds its middle."""
    regions = [region for region in regions if first_tag(region.label) != OUTSIDE]
    if len(regions) > _MOST_LABELLED_REGIONS or len(pieces) > MAX_WORDS:
        raise UserError(
            f"{where}: over the limit of {_MOST_LABELLED_REGIONS:,} regions"
            f" or {MAX_WORDS:,} words a page"
        )
    boxes = [Piece.within("", region.outline).box for region in regions]
    labelled, previous = [], None
    for piece in pieces:
        x, y = (piece.box[0] + piece.box[2]) / 2, (piece.box[1] + piece.box[3]) / 2
        holding = (
            one
            for one, b in zip(regions, boxes, strict=True)
            if b[0] <= x <= b[2] and b[1] <= y <= b[3]
        )
        region = None if piece.tag else next(holding, None)
        entity = region and (_LINE_OF_AN_ENTITY.sub("", region.id), region.label)
        if region:
            piece = replace(
                piece, tag=f"{'I' if entity == previous else 'B'}-{first_tag(region.label)[2:]}"
            )
        labelled.append(piece)
        previous = entity
    return labelled
