"""PaddleOCR: version 3's result, version 2's lists, and the label files of its training tools."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from pydantic import AliasChoices, Field, RootModel

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_number
from doctta_platform.readers.files import Points, Record, Text, checked
from doctta_platform.readers.formats.shapes import first_record, member, unwrapped
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source, parse_json

_LABEL_LINE = re.compile(r"([^\t\n]+)\t\s*(\[\s*[{\]].*)")
_WRAPPERS = ("res", "result", "prunedresult", "overallocrres")
_ILLEGIBLE = ("###", "*")
_NO_LABEL = ("none", "ignore")


class _Result(Record):
    rec_texts: list[str]
    shapes: list[Points] = Field(
        validation_alias=AliasChoices("rec_polys", "rec_boxes", "dt_polys")
    )


class _Region(Record):
    transcription: str
    points: Points
    label: str | None = Field(default=None, validation_alias=AliasChoices("label", "key_cls"))


_Lines = RootModel[list[tuple[Points, tuple[Text, float]]]]


def recognises(source: Source) -> bool:
    if _LABEL_LINE.match(source.opening):
        return True
    record = first_record(source)
    if isinstance(record, list):
        return _is_line(record) or _is_line(record[0])
    return member(unwrapped(record, *_WRAPPERS), "rectexts", "ocrresults") is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    if _LABEL_LINE.match(source.opening):
        yield from _labelled_images(source)
        return
    builder, records = DocumentBuilder.for_file(source), source.records
    if _is_line(first_record(source)):
        records = [(str(source.file), [line for _, line in records])]
    pages = []
    for where, record in records:
        served = member(unwrapped(record, *_WRAPPERS), "ocrresults")
        for page in served if isinstance(served, list) else [record]:
            pages.append((unwrapped(page, *_WRAPPERS), where))
    builder.expect_pages([page_number(member(page, "pageindex"), first=0) for page, _ in pages])
    for page, where in pages:
        builder.add_page(None, _lines(page, where))
    yield builder.finish()


def _is_line(value: Any) -> bool:
    match value:
        case [list(), [str(), _]]:
            return True
    return False


def _lines(page: Any, where: str) -> list[Piece]:
    if isinstance(page, dict):
        result = checked(_Result, page, where)
        if len(result.rec_texts) != len(result.shapes):
            raise UserError(
                f"{where}: {len(result.rec_texts)} texts for {len(result.shapes)} boxes"
            )
        pairs = list(zip(result.rec_texts, result.shapes, strict=True))
    else:
        pairs = [(text, points) for points, (text, _) in checked(_Lines, page or [], where).root]
    return [Piece.within(text, points, is_line=True) for text, points in pairs]


def _labelled_images(source: Source) -> Iterator[LabelledDocument]:
    for number, line in enumerate(source.text.split("\n"), start=1):
        where = f"{source.file}: line {number}"
        if not line.strip():
            continue
        if not (match := _LABEL_LINE.match(line.strip())):
            raise UserError(f"{where}: not an image's name, a tab and a JSON list")
        regions = checked(RootModel[list[_Region]], parse_json(match[2], where), where).root
        builder = DocumentBuilder.for_image(source, match[1], PureWindowsPath(match[1]).stem, where)
        pieces = [
            Piece.within(one.transcription, one.points, is_line=True, tag=_label(one))
            for one in regions
            if one.transcription not in _ILLEGIBLE
        ]
        builder.add_page(None, pieces)
        yield builder.finish(labelled=any(piece.tag for piece in pieces))


def _label(region: _Region) -> str:
    return "" if region.label is None or region.label.lower() in _NO_LABEL else region.label
