"""From any format's pages and pieces to one upright, checked Document."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

from doctta_platform.documents.boxes import MAX_COORDINATE, MIN_SIDE, normalise_box
from doctta_platform.documents.document import Box, Document, LabelledDocument, Page
from doctta_platform.documents.tags import OUTSIDE, first_tag, well_formed
from doctta_platform.documents.text import annotated
from doctta_platform.errors import UserError
from doctta_platform.readers.files import (
    MAX_DOCUMENT_WORDS,
    MAX_WORD_CHARACTERS,
    refuse_too_many,
    refuse_too_many_pages,
)
from doctta_platform.readers.images import SCAN_SUFFIXES, image_named, image_of, page_around
from doctta_platform.readers.parts import name_of_whole
from doctta_platform.readers.pieces import Piece, turned, turns_of
from doctta_platform.readers.scans.scan import Scan, turned_preview
from doctta_platform.readers.source import Source

ASSUMED_PAGE = Page(850, 1100)
"""For boxes that are shares of a page of unknown shape."""


class DocumentBuilder:
    def __init__(self, source: Source, name: str, where: str, picture: Path | None) -> None:
        self._source, self._name, self._where, self._picture = source, name, where, picture
        if picture:
            source.pictures[name] = picture
        self._words: list[str] = []
        self._boxes: list[Box] = []
        self._word_pages: list[int] = []
        self._tags: list[str] = []
        self._pages: list[Page] = []
        self._images: list[bytes | None] = []
        self._numbers: Sequence[int | None] = ()

    @classmethod
    def for_file(cls, source: Source) -> "DocumentBuilder":
        """For a file that is one document."""
        name = name_of_whole(source)
        named = source.file.with_name(f"{name}.json") if source.parts else source.file
        return cls(source, name, str(source.file), image_of(named, SCAN_SUFFIXES))

    @classmethod
    def for_image(cls, source: Source, image: str, name: str, where: str) -> "DocumentBuilder":
        """For one of a file's several documents. Only the image's own name is followed."""
        file = PureWindowsPath(image).name
        named = file.lower().endswith(SCAN_SUFFIXES)
        return cls(source, name, where, image_named([file], source.file) if named else None)

    def expect_pages(self, numbers: Sequence[int | None]) -> None:
        """Which of the picture's pages will be added, from 1. A result may be of only some."""
        self._numbers = numbers

    def size_in(self, units_an_inch: float) -> Page | None:
        """Of the next page, if its picture says how large it is."""
        scan = self._next_scan()
        if not (scan and scan.units_an_inch):
            return None
        scale = units_an_inch / scan.units_an_inch
        return Page(scan.page.width * scale, scan.page.height * scale)

    def add_page(
        self,
        size: Page | None,
        pieces: Sequence[Piece],
        units: float | None = None,
        image: bytes | None = None,
    ) -> None:
        """With `units`, boxes run from 0 to that along each side, whatever the page's size."""
        number, source = len(self._pages), self._source
        refuse_too_many_pages(number + 1, self._where)
        refuse_too_many(pieces, self._where)
        if source.limits:
            source.limits.check(number + 1, len(self._words) + len(pieces))
        turns = turns_of(pieces) if source.options.upright else 0
        # A PDF is measured in points, which says nothing of the pixels that an engine saw.
        fits = size or units or not (self._picture and self._picture.suffix.lower() == ".pdf")
        if fits and (size is None or source.options.keep_images) and (scan := self._next_scan()):
            size, image = size or scan.page, image or scan.image
        if size is None and units:
            size = _turned_page(ASSUMED_PAGE, turns)
        size = size or page_around([piece.box for piece in pieces])
        if not all(MIN_SIDE < side <= MAX_COORDINATE for side in (size.width, size.height)):
            raise UserError(
                f"{self._where}: page {number + 1} cannot be {size.width:g}x{size.height:g}"
            )
        first = len(self._words)
        for piece in pieces:
            place = f"{self._where}: word {len(self._words)} ({piece.text[:40]!r})"
            if len(piece.text) > MAX_WORD_CHARACTERS:
                raise UserError(f"{place}: over {MAX_WORD_CHARACTERS:,} characters")
            box = normalise_box(
                piece.box, Page(units, units) if units else size, place, source.repairs
            )
            self._add(piece, turned(box, turns), number)
            refuse_too_many(range(first, len(self._words)), self._where)
        refuse_too_long(len(self._words), self._where)
        self._pages.append(_turned_page(size, turns))
        self._images.append(image and turned_preview(image, turns))

    def add_scan(self, scan: Scan) -> None:
        self._source.pages_by_ocr += scan.by_ocr
        self.add_page(scan.page, scan.pieces, image=scan.image)

    def finish(self, labelled: bool = False) -> LabelledDocument:
        if not self._pages:
            raise UserError(f"{self._where}: has no page")
        document = Document(
            self._name,
            tuple(self._words),
            tuple(self._boxes),
            tuple(self._word_pages),
            tuple(self._pages),
        )
        if all(self._images):
            document = replace(document, images=tuple(filter(None, self._images)))
        if labelled:
            return annotated(document, well_formed(self._tags))
        return LabelledDocument.without_labels(document)

    def _add(self, piece: Piece, box: Box, page: int) -> None:
        tag = first_tag(piece.tag)
        for word, own_box in piece.words(box):
            self._words.append(word)
            self._boxes.append(own_box)
            self._word_pages.append(page)
            self._tags.append(tag)
            tag = tag if tag == OUTSIDE else f"I-{tag[2:]}"

    def _next_scan(self) -> Scan | None:
        return next(iter(self._scans[len(self._pages) : len(self._pages) + 1]), None)

    @cached_property
    def _scans(self) -> list[Scan]:
        scans = list(self._source.scans(self._picture)) if self._picture else []
        numbers = [number for number in self._numbers if number and 0 < number <= len(scans)]
        # Otherwise the picture is of just those pages, or they are numbered from 1 again and again.
        if len(set(numbers)) == len(self._numbers) > 0:
            return [scans[number - 1] for number in numbers]
        return scans


def with_own_picture(labelled: LabelledDocument, source: Source) -> LabelledDocument:
    """For a page that was read without a builder."""
    if picture := image_of(source.file, SCAN_SUFFIXES):
        source.pictures[labelled.document.id] = picture
        if source.options.keep_images and (image := next(source.scans(picture)).image):
            return replace(labelled, document=replace(labelled.document, images=(image,)))
    return labelled


def refuse_too_long(words: int, where: Path | str) -> None:
    if words > MAX_DOCUMENT_WORDS:
        raise UserError(f"{where}: over the limit of {MAX_DOCUMENT_WORDS:,} words a document")


def page_if_known(width: float | None, height: float | None) -> Page | None:
    return Page(width, height) if width and height else None


def page_number(given: object, first: int) -> int | None:
    """From 1, for a format that counts from `first`. An odd one is no reason to refuse a file."""
    text = str(given).strip()
    return int(text) - first + 1 if text.isdecimal() and len(text) < 9 else None


def _turned_page(page: Page, turns: int) -> Page:
    return Page(page.height, page.width) if turns % 2 else page
