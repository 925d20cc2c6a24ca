"""docTR's `export()`."""

from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument, Page
from doctta_platform.readers.builder import DocumentBuilder, page_number
from doctta_platform.readers.files import Points, Record, Side, checked
from doctta_platform.readers.formats.shapes import first_record, member
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source


class _Word(Record):
    value: str
    geometry: Points


class _Line(Record):
    words: list[_Word]


class _Block(Record):
    lines: tuple[_Line, ...] = ()


class _Page(Record):
    page_idx: object = None
    dimensions: tuple[Side, Side]
    """The height first."""
    blocks: list[_Block]


class _Export(Record):
    pages: list[_Page]


def recognises(source: Source) -> bool:
    record = first_record(source)
    pages = member(record, "pages")
    first = pages[0] if isinstance(pages, list) and pages else record
    return member(first, "dimensions") is not None and member(first, "blocks") is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    pages = []
    for where, record in source.records:
        export = record if member(record, "pages") is not None else {"pages": [record]}
        pages += checked(_Export, export, where).pages
    builder = DocumentBuilder.for_file(source)
    builder.expect_pages([page_number(page.page_idx, first=0) for page in pages])
    for page in pages:
        words = (word for block in page.blocks for line in block.lines for word in line.words)
        pieces = [Piece.within(word.value, word.geometry) for word in words]
        builder.add_page(Page(*reversed(page.dimensions)), pieces, units=1)
    yield builder.finish()
