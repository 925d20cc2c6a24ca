"""What a dataset knows of each of its documents without opening a shard."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    id: str
    file: str
    """Where it was read from."""
    content_key: str
    text_key: str
    labels_key: str | None
    scan_checksum: str | None
    """Of the PDF or image, so that one sent again needs no OCR."""
    pages: int
    words: int
    is_text: bool
    has_images: bool
    labels: dict[str, int]
    """How many entities it has of each."""
    part: str = ""
    """The folder that holds it."""
    added: str | None = None
    """When, in ISO 8601 and UTC. None if a release that did not say stored it."""
    labelled: str | None = None
    """When its labels last changed."""
    served: bool = False
    """The server kept it, with its result, so a retention period applies to it."""
    number: int = 0
    """Its place in the order of arrival."""
    earlier_parts: tuple[str, ...] = ()
    """Where it lay before its labels changed. Complete only if `added` is known."""


@dataclass(frozen=True)
class Totals:
    documents: int = 0
    pages: int = 0
    words: int = 0

    def plus(self, entries: Iterable[Entry], sign: int = 1) -> "Totals":
        documents, pages, words = self.documents, self.pages, self.words
        for entry in entries:
            documents += sign
            pages += sign * entry.pages
            words += sign * entry.words
        return Totals(documents, pages, words)
