"""hOCR, as XHTML or as the looser HTML that some engines write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from doctta_platform.documents.document import Box, LabelledDocument, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_number
from doctta_platform.readers.files import MAX_NESTING
from doctta_platform.readers.formats.shapes import numbers
from doctta_platform.readers.pieces import Piece, quarter_turns
from doctta_platform.readers.source import Source

_PAGE = re.compile(r"""class\s*=\s*["']?[\w ]{0,100}\bocr_page\b""", re.IGNORECASE)
_WORDS = {"ocrx_word", "ocr_word"}
_LINES = {"ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_caption", "ocr_textfloat"}
# HTML lets these stay open.
_NUMBER = re.compile(r"\bppageno\s+(\d+)")
_OPEN_ENDED = {"area", "br", "col", "hr", "img", "input", "li", "link", "meta", "p", "td", "tr"}


def recognises(source: Source) -> bool:
    return source.opening.startswith("<") and bool(_PAGE.search(source.opening))


def read(source: Source) -> Iterator[LabelledDocument]:
    parser = _Parser(source)
    parser.builder.expect_pages([page_number(n, first=0) for n in _NUMBER.findall(source.text)])
    try:
        parser.feed(source.text)
        parser.close()
    except AssertionError as error:  # How html.parser refuses a broken declaration.
        raise UserError(f"{source.file}: not readable as HTML: {error}") from None
    if any(element.classes & {"ocr_page"} for element in parser.open):
        raise UserError(f"{source.file}: ends in the middle of a page")
    yield parser.builder.finish()


@dataclass
class _Element:
    tag: str
    classes: set[str] = field(default_factory=set)
    box: Box | None = None
    turns: int = 0
    texts: list[str] = field(default_factory=list)
    """Shared with the word or line that it is in."""
    pieces_before: int = 0


class _Parser(HTMLParser):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.builder, self.open = DocumentBuilder.for_file(source), [_Element("")]
        self._file = source.file
        self._pieces: list[Piece] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values, parent = {name: value or "" for name, value in attrs}, self.open[-1]
        classes = set(values.get("class", "").lower().split())
        if tag in _OPEN_ENDED and not classes & (_WORDS | _LINES):
            return
        if len(self.open) > MAX_NESTING:
            raise UserError(f"{self._where}: nested more than {MAX_NESTING} deep")
        parts = filter(None, map(str.split, values.get("title", "").split(";")))
        properties = {name: arguments for name, *arguments in parts}
        element = _Element(tag, classes, None, parent.turns, parent.texts, len(self._pieces))
        if classes and "bbox" in properties:
            sides = numbers(properties["bbox"], self._where)
            if len(sides) != 4:
                raise UserError(f"{self._where}: a bbox is four numbers")
            element.box = (sides[0], sides[1], sides[2], sides[3])
        for angle in numbers(properties.get("textangle", []), self._where):
            element.turns = quarter_turns(-angle)
        # Other readings of a word are no part of its text.
        is_alternative = tag == "del" or values.get("id", "").startswith(
            ("lstm_choices", "timestep")
        )
        if is_alternative or classes & (_WORDS | _LINES):
            element.texts = []
        self.open.append(element)

    def handle_data(self, data: str) -> None:
        self.open[-1].texts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if any(element.tag == tag for element in self.open):
            while (element := self.open.pop()).tag != tag:
                self._finish(element)
            self._finish(element)

    def _finish(self, element: _Element) -> None:
        if "ocr_page" in element.classes:
            size = Page(*element.box[2:]) if element.box and all(element.box[2:]) else None
            self.builder.add_page(size, self._pieces)
            self._pieces = []
        elif element.classes & _WORDS:
            # Each character may have an element, and a line of the file, of its own.
            self._add(element, "".join(map(str.strip, element.texts)), is_line=False)
        elif element.classes & _LINES and element.pieces_before == len(self._pieces):
            self._add(element, " ".join("".join(element.texts).split()), is_line=True)

    def _add(self, element: _Element, text: str, is_line: bool) -> None:
        if text and element.box is None:
            raise UserError(f"{self._where}: {text[:40]!r} has no bbox")
        if text and element.box:
            self._pieces.append(Piece(text, element.box, element.turns, is_line))

    @property
    def _where(self) -> str:
        return f"{self._file}: line {self.getpos()[0]}"
