"""Plain text, and TimeML as the text between its tags."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from doctta_platform.documents.document import Document, LabelledDocument, Span
from doctta_platform.documents.tags import OUTSIDE, first_tag
from doctta_platform.documents.text import annotated, tags_of_spans, text_document
from doctta_platform.errors import UserError
from doctta_platform.readers.anafora import read_source_text
from doctta_platform.readers.builder import refuse_too_long
from doctta_platform.readers.files import MAX_DOCUMENT_WORDS, MAX_WORD_CHARACTERS
from doctta_platform.readers.formats.shapes import is_json
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.source import Source

_MOST_CHARACTERS = 10 * MAX_DOCUMENT_WORDS
# A file of such a name that no other format took is damaged, or in a format that we do not know.
_NOT_TEXT = (
    *SCAN_SUFFIXES,
    ".xml",
    ".html",
    ".htm",
    ".xhtml",
    ".hocr",
    ".alto",
    ".csv",
    ".tsv",
    ".eml",
    ".parquet",
    ".rtf",
    ".yaml",
    ".yml",
)


def recognises(source: Source) -> bool:
    suffix = source.file.suffix.lower()
    if suffix == ".tml" or (
        source.options.prefer_text and suffix not in (".json", ".jsonl", ".csv")
    ):
        return True
    return not (suffix in _NOT_TEXT or is_json(source) or source.opening.startswith("<?xml"))


def read(source: Source) -> Iterator[LabelledDocument]:
    text = read_source_text(source.file) if source.file.suffix.lower() == ".tml" else source.text
    if source.limits:
        source.limits.check_text(text)
    yield LabelledDocument.without_labels(bounded_text(source.file.stem, text, source.file))


def bounded_text(name: str, text: str, where: Path | str) -> Document:
    if len(text) > _MOST_CHARACTERS:
        raise UserError(f"{where}: over the limit of {_MOST_CHARACTERS:,} characters a text")
    document = text_document(name, text)
    refuse_too_long(len(document.words), where)
    if long := next(((a, b) for a, b in document.offsets if b - a > MAX_WORD_CHARACTERS), None):
        line = text.count("\n", 0, long[0]) + 1
        raise UserError(f"{where}: line {line}: a word of over {MAX_WORD_CHARACTERS:,} characters")
    return document


def with_spans(
    document: Document, marked: Iterable[tuple[int, int, str]], where: str
) -> LabelledDocument:
    """Each start, end and label tags the words that it touches."""
    spans = []
    for start, end, label in marked:
        if not 0 <= start <= end <= len(document.text):
            raise UserError(f"{where}: the span {start} to {end} is not within its text")
        if first_tag(label) != OUTSIDE:
            spans.append(Span(label.strip(), ((start, end),)))
    return annotated(document, tags_of_spans(document, spans))
