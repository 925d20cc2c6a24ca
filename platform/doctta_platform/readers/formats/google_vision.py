"""Google Cloud Vision: a response for an image, or the responses for a file's pages."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator

from doctta_platform.documents.document import LabelledDocument, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.files import LongText, Points, Record, checked
from doctta_platform.readers.formats.shapes import first_record, member
from doctta_platform.readers.parts import with_later_parts
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

_PointsOrNone = Annotated[Points | None, BeforeValidator(lambda points: points or None)]


class Polygon(Record):
    vertices: _PointsOrNone = None
    normalized_vertices: _PointsOrNone = None

    def piece(self, text: str, size: Page | None, where: str) -> Piece:
        if self.normalized_vertices:
            piece = Piece.within(text, self.normalized_vertices)
            return piece.scaled(size.width, size.height) if size else piece
        if self.vertices:
            return Piece.within(text, self.vertices)
        raise UserError(f"{where}: the word {text[:40]!r} has no vertices")


class _Symbol(Record):
    text: str = ""


class _Word(Record):
    bounding_box: Polygon
    symbols: tuple[_Symbol, ...] = ()


class _Paragraph(Record):
    words: tuple[_Word, ...] = ()


class _Block(Record):
    paragraphs: tuple[_Paragraph, ...] = ()


class _Page(Record):
    width: float = 0
    height: float = 0
    blocks: tuple[_Block, ...] = ()


class _FullText(Record):
    pages: tuple[_Page, ...] = ()


class _Annotation(Record):
    description: LongText = ""
    bounding_poly: Polygon = Polygon()


class _Status(Record):
    message: str = ""


class _Context(Record):
    page_number: int | None = None


class _Response(Record):
    context: _Context = _Context()
    full_text_annotation: _FullText = _FullText()
    text_annotations: tuple[_Annotation, ...] = ()
    error: _Status = _Status()


def recognises(source: Source) -> bool:
    keys = ("responses", "fulltextannotation", "textannotations")
    return member(first_record(source), *keys) is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    responses = [
        (where, checked(_Response, one, where))
        for part in with_later_parts(source)
        for where, record in part.records
        for one in _responses(record)
    ]
    builder = DocumentBuilder.for_file(source)
    builder.expect_pages([response.context.page_number for _, response in responses])
    for where, response in responses:
        if response.error.message:
            raise UserError(f"{where}: holds an error, not a result: {response.error.message}")
        for page in response.full_text_annotation.pages:
            size = page_if_known(page.width, page.height)
            builder.add_page(size, list(_words(page, size, where)))
        if not response.full_text_annotation.pages:
            # The first annotation is the whole text.
            words = response.text_annotations[1:]
            pieces = [one.bounding_poly.piece(one.description, None, where) for one in words]
            builder.add_page(None, pieces)
    yield builder.finish()


def _responses(record: Any) -> Iterator[Any]:
    if isinstance(inner := member(record, "responses"), list):
        for one in inner:
            yield from _responses(one)
    else:
        yield record


def _words(page: _Page, size: Page | None, where: str) -> Iterator[Piece]:
    for paragraph in (one for block in page.blocks for one in block.paragraphs):
        for word in paragraph.words:
            yield word.bounding_box.piece("".join(one.text for one in word.symbols), size, where)
