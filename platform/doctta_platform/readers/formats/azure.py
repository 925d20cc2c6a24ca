"""Azure: Document Intelligence and Form Recognizer, Read 2 and 3, and Image Analysis 4."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.files import Points, Record, Side, checked
from doctta_platform.readers.formats.shapes import first_record, member, unwrapped
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

_WRAPPERS = ("analyzeresult", "result")
_PAGE_LISTS = ("readresults", "recognitionresults", "recognitionresult")


class _Word(Record):
    text: str = Field(validation_alias=AliasChoices("content", "text"))
    points: Points = Field(
        validation_alias=AliasChoices(
            "polygon", "boundingBox", "bounding_box", "boundingPolygon", "bounding_polygon"
        )
    )


class _Line(Record):
    words: list[_Word] | None = None


class _Page(Record):
    number: int | None = Field(
        default=None, validation_alias=AliasChoices("pageNumber", "page_number", "page")
    )
    width: Side | None = None
    height: Side | None = None
    words: list[_Word] | None = None
    lines: list[_Line] | None = None


class _Result(Record):
    pages: list[_Page]


def recognises(source: Source) -> bool:
    record = first_record(source)
    result = unwrapped(record, *_WRAPPERS)
    return (
        member(result, *_PAGE_LISTS, "readresult") is not None
        or member(record, "analyzeresult", "lastupdateddatetime") is not None
        or (member(result, "modelid", "apiversion") and member(result, "pages")) is not None
    )


def read(source: Source) -> Iterator[LabelledDocument]:
    pages = []
    for where, record in source.records:
        if str(status := member(record, "status")).lower() in ("failed", "running", "notstarted"):
            raise UserError(f"{where}: the analysis has no result: its status is {status}")
        for page in checked(_Result, {"pages": _pages(unwrapped(record, *_WRAPPERS))}, where).pages:
            words = page.words or [word for line in page.lines or () for word in line.words or ()]
            if page.lines and not words:
                raise UserError(f"{where}: its lines have no words; analyse with the text details")
            pieces = [Piece.within(word.text, word.points) for word in words]
            pages.append((page, pieces))
    builder = DocumentBuilder.for_file(source)
    builder.expect_pages([page.number for page, _ in pages])
    for page, pieces in pages:
        builder.add_page(page_if_known(page.width, page.height), pieces)
    yield builder.finish()


def _pages(result: Any) -> Any:
    read_result = member(result, "readresult")
    if isinstance(blocks := member(read_result, "blocks"), list):
        size = {side: member(member(result, "metadata"), side) for side in ("width", "height")}
        lines = [member(block, "lines") for block in blocks]
        return [size | {"lines": [one for some in lines if isinstance(some, list) for one in some]}]
    pages = member(read_result or result, *_PAGE_LISTS, "pages")
    return [pages] if isinstance(pages, dict) else pages
