"""One file being read: its content in each form that a format may want, each made once."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_args
from xml.etree.ElementTree import Element, ParseError

from bs4.dammit import EncodingDetector, UnicodeDammit
from defusedxml.ElementTree import iterparse
from pydantic_core import from_json

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_NESTING, read_bytes
from doctta_platform.readers.request_limits import RequestLimits
from doctta_platform.readers.scans.sandbox import Library, Sandbox
from doctta_platform.readers.scans.scan import OcrMode, Scan, Wanted

BoxUnits = Literal["page", "1000"]


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    ocr: OcrMode = "auto"
    encoding: str | None = None
    labels: tuple[str, ...] = ()
    """The names of tags that are given as numbers."""
    box_units: BoxUnits | None = None
    keep_images: bool = False
    upright: bool = True
    prefer_text: bool = False
    """For a model of text: what is in no other format, or might be a receipt, is plain text."""
    keep_ocr_images: bool = False
    """Only those of pages that are OCRed: they cost next to nothing then, and OCR again later."""

    def __post_init__(self) -> None:
        for name, choices in (
            ("ocr", get_args(OcrMode)),
            ("box_units", (None, *get_args(BoxUnits))),
        ):
            if getattr(self, name) not in choices:
                raise UserError(f"{name} should be one of {', '.join(filter(None, choices))}")


@dataclass
class Source:
    file: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    sandbox: Sandbox = field(default_factory=Sandbox)
    repairs: BoxRepairs = field(default_factory=BoxRepairs)
    notes: list[str] = field(default_factory=list)
    pictures: dict[str, Path] = field(default_factory=dict)
    """For each of its documents that has one, the image or PDF that shows it."""
    parts: list[Path] = field(default_factory=list)
    """The further files of a result that came in several."""
    pages_by_ocr: int = 0
    limits: RequestLimits | None = None
    on_page: Callable[[int, int], None] = lambda done, total: None
    scan_checksum: str | None = None
    """Of a PDF or an image that is read whole, so that it can be known when it comes again."""

    @cached_property
    def content(self) -> bytes:
        return read_bytes(self.file)

    @cached_property
    def text(self) -> str:
        """Any line ending counts as one character."""
        if not self.content:
            return ""  # The decoder would log that it had failed.
        if encoding := self.options.encoding:
            try:
                text = self.content.decode(encoding).removeprefix("\ufeff")
                text.encode()  # Some codecs can give half of a surrogate pair.
            except (UnicodeError, LookupError) as error:
                raise UserError(f"{self.file}: not {encoding}: {error}") from None
        else:
            declared = EncodingDetector.find_declared_encoding(self.content[:2000], is_html=True)
            tried = ["utf-8", declared or "utf-8", "windows-1252"]
            decoded = UnicodeDammit(self.content, user_encodings=tried)
            if decoded.original_encoding == "windows-1252" != declared:
                self.notes.append("not UTF-8, so read as Windows-1252; --encoding names another")
            text = decoded.unicode_markup or ""
        return io.StringIO(text, newline=None).read()

    @cached_property
    def opening(self) -> str:
        """Enough to recognise a format by."""
        return self.text[:100_000].lstrip()

    @cached_property
    def records(self) -> list[tuple[str, Any]]:
        """A JSON value, the items of a JSON list, or JSON lines; each with its place."""
        try:
            value = from_json(self.text)
        except ValueError as error:
            if not str(error).startswith("trailing characters") or "\n" not in self.text.strip():
                raise json_mistake(self.file, error) from None
            lines = enumerate(self.text.split("\n"), start=1)
            places = [(f"{self.file}: line {n}", line) for n, line in lines if line.strip()]
            return [(place, parse_json(line, place)) for place, line in places]
        if not isinstance(value, list):
            return [(str(self.file), value)]
        return [(f"{self.file}: item {n}", item) for n, item in enumerate(value, start=1)]

    @cached_property
    def xml(self) -> Element:
        """Without namespaces, which differ between a format's versions."""
        depth = 0
        try:
            for event, element in iterparse(io.StringIO(self.text.lstrip()), ("start", "end")):
                depth += 1 if event == "start" else -1
                element.tag = element.tag.rpartition("}")[2]
                if depth > MAX_NESTING:
                    raise UserError(f"{self.file}: nested more than {MAX_NESTING} deep")
        except (ParseError, ValueError) as error:
            raise UserError(f"{self.file}: not readable as XML: {error}") from None
        return cast(Element, element)

    def scans(
        self, file: Path | bytes, words: bool = False, name: str = "its page's image"
    ) -> Iterator[Scan]:
        """The pages of a PDF or an image: this file, or one that it names or holds."""
        options = self.options
        wanted = Wanted(words, options.keep_images, options.ocr, options.keep_ocr_images)
        if isinstance(file, bytes):
            content, where = file, f"{self.file}: {name}"
        else:
            content, where = self.content if file == self.file else read_bytes(file), str(file)
        library: Library = "pdf" if is_a_pdf(content) else "pictures"
        is_slow = words or isinstance(file, Path)
        on_page = self.on_page if is_slow else lambda done, total: None
        for scan in self.sandbox.scans(library, file, wanted, where, on_page):
            self.notes += [note for note in scan.notes if note not in self.notes]
            yield scan


def is_a_pdf(content: bytes) -> bool:
    # Readers accept a few stray bytes before the header.
    return b"%PDF-" in content[:32]


def parse_json(text: str | bytes, where: Path | str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise json_mistake(where, error) from None


def json_mistake(where: Path | str, error: ValueError) -> UserError:
    if "recursion limit" in str(error):
        return UserError(f"{where}: nested more than {MAX_NESTING} deep")
    return UserError(f"{where}: not valid JSON: {error}")
