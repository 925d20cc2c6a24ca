"""VRDU's forms, one a line: as its publisher has them, or in a compact copy."""

import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeInt

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Document, Page
from doctta_platform.documents.field_tags import BETWEEN_VALUES
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder
from doctta_platform.readers.files import MAX_FILE_BYTES, Record, Side, checked
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source, parse_json

Token = tuple[str, float, float, float, float]
"""Its text, with the space or line break that follows, and its box in the page's pixels."""

_OPENERS: dict[str, Callable[[Path], BufferedIOBase]] = {".gz": gzip.open, ".xz": lzma.open}


@dataclass(frozen=True)
class Form:
    filename: str
    pages: Sequence[tuple[Page, Sequence[Token]]]
    values: dict[str, str]
    """Each label's first annotated text. A form that nobody annotated has none."""
    file: Path
    line: int

    @property
    def words(self) -> int:
        return sum(len(tokens) for _, tokens in self.pages)

    def document(self, name: str, repairs: BoxRepairs) -> Document:
        source = Source(self.file, repairs=repairs)
        builder = DocumentBuilder(source, name, _place(self.file, self.line), None)
        for size, tokens in self.pages:
            pieces = (Piece(token[0].strip(), token[1:]) for token in tokens)
            builder.add_page(size, [piece for piece in pieces if piece.text])
        return builder.finish().document


class _Size(Record):
    width: Side
    height: Side


class _PublishedToken(Record):
    text: str
    bbox: tuple[float, float, float, float, float]
    """The page's number, then the corners as shares of the page."""

    def on(self, page: _Size) -> Token:
        (_, left, top, right, bottom), width, height = self.bbox, page.width, page.height
        return self.text, left * width, top * height, right * width, bottom * height


class _PublishedPage(Record):
    dimension: _Size
    tokens: tuple[_PublishedToken, ...] = ()


class _Ocr(Record):
    pages: list[_PublishedPage]


def _unless_a_line_item(annotation: Any) -> Any:
    """A line item has a list of labels where a field has one."""
    has_label = isinstance(annotation, list) and annotation
    return None if has_label and isinstance(annotation[0], list) else annotation


# A label and its marks: each a text, a box, and places in the OCR's text.
_Annotation = tuple[str, list[tuple[str, Any, Any]]]


class _Published(Record):
    filename: str
    ocr: _Ocr
    annotations: list[Annotated[_Annotation | None, BeforeValidator(_unless_a_line_item)]]


class _CopiedPage(_Size):
    tokens: list[Token]


class _CopiedField(Record):
    label: str
    text: str
    page: NonNegativeInt
    tokens: list[NonNegativeInt]


class _Copied(Record):
    filename: str
    pages: list[_CopiedPage]
    fields: list[_CopiedField] | None


def read_published(file: Path) -> Iterator[Form]:
    """`dataset.jsonl`, compressed or not."""
    for line, form in _records(file):
        published = checked(_Published, form, _place(file, line))
        pages = [
            (_page(page.dimension), [token.on(page.dimension) for token in page.tokens])
            for page in published.ocr.pages
        ]
        fields = filter(None, published.annotations)
        marked = ((label, text) for label, marks in fields for text, _, _ in marks)
        yield Form(published.filename, pages, _values(marked), file, line)


def read_copied(file: Path) -> Iterator[Form]:
    """`TEMPLATE.jsonl.xz`, as docs/data.md describes it."""
    for line, form in _records(file):
        copied = checked(_Copied, form, where := _place(file, line))
        pages = [(_page(page), page.tokens) for page in copied.pages]
        marked = ((one.label, _text_of(one, copied, where)) for one in copied.fields or ())
        yield Form(copied.filename, pages, _values(marked), file, line)


def _text_of(field: _CopiedField, form: _Copied, where: str) -> str:
    """The copy's text has lost its line breaks, which its tokens still have."""
    try:
        return "".join(form.pages[field.page].tokens[at][0] for at in field.tokens) or field.text
    except IndexError:
        raise UserError(
            f"{where}: {field.label[:80]!r} is on a page or a token that the form does not have"
        ) from None


def _values(marked: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for label, text in marked:
        # OCR takes a ruled line for the sign that parts a cell's values.
        if value := " ".join(text.replace(BETWEEN_VALUES, " ").split()):
            values.setdefault(label, value)
    return values


def _records(file: Path) -> Iterator[tuple[int, Any]]:
    number = 1
    try:
        with _OPENERS[file.suffix](file) if file.suffix in _OPENERS else file.open("rb") as stream:
            while line := stream.readline(MAX_FILE_BYTES):
                if line.strip():
                    yield number, parse_json(line, _place(file, number))
                number += 1
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{_place(file, number)}: cannot be read: {error}; get it again") from None


def _page(size: _Size) -> Page:
    return Page(size.width, size.height)


def _place(file: Path, line: int) -> str:
    return f"{file}: line {line}"
