"""CoNLL: a word a line with its tag after it, and an empty line after each sentence."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, takewhile

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import OUTSIDE, is_marked, well_formed
from doctta_platform.documents.text import annotated, sentences_document
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import refuse_too_long
from doctta_platform.readers.files import MAX_WORD_CHARACTERS
from doctta_platform.readers.source import Source

_DOCUMENT_START = "-DOCSTART-"
_BARE_LABEL = re.compile(r"[A-Z][A-Z_]+")
_LABEL_STUDIOS_COLUMNS = ["-X-", "_"]
_LINES_TO_JUDGE = 200
_HEADINGS = ("TAG", "LABEL", "NER")

_Sentence = list[list[str]]


@dataclass(frozen=True)
class _Dialect:
    after_tag: int
    """Columns to the right of the tag's."""
    separator: str

    def cells(self, line: str) -> list[str]:
        """Up to the tag."""
        if len(line) > MAX_WORD_CHARACTERS:
            return []
        quotes = self.separator in ",;"
        split = (
            next(csv.reader([line], delimiter=self.separator), [])
            if quotes
            else line.split(self.separator)
        )
        cells = [cell.strip() for cell in split if cell.strip()]
        return cells[: max(len(cells) - self.after_tag, 1)]

    def fit(self, source: Source) -> float:
        """The share of the first lines that it reads as a word and a tag."""
        lines = source.opening.split("\n", _LINES_TO_JUDGE)[:_LINES_TO_JUDGE]
        rows = [
            cells for line in lines if not line.startswith("# ") and (cells := self.cells(line))
        ]
        tagged = [cells for cells in rows if _is_tagged(cells)]
        # Neither lines that end in "e-mail" nor a column of numbers such as I-1000 have an O.
        has_outside = any(cells[-1].upper() == OUTSIDE for cells in tagged)
        is_regular = len(tagged) > 1 and len({len(cells) for cells in tagged}) <= 3
        return len(tagged) / len(rows) if has_outside and is_regular else 0.0


# Of equals the first wins, so a word with a space in it survives between tabs.
_DIALECTS = [_Dialect(*pair) for pair in product(range(3), "\t ,;")]


def recognises(source: Source) -> bool:
    is_named_so = source.file.suffix.lower() == ".conll"
    return is_named_so or any(dialect.fit(source) > 0.7 for dialect in _DIALECTS)


def read(source: Source) -> Iterator[LabelledDocument]:
    """Where no -DOCSTART- line divides documents, each sentence is one."""
    parts = _sentences_by_document(source)
    if not parts:
        raise UserError(f"{source.file}: has no line with a word and a tag such as B-PER or O")
    every = [sentence for part in parts for sentence in part]
    # Label Studio writes one -DOCSTART- above all its tasks.
    if _DOCUMENT_START not in source.text or every[0][0][1:3] == _LABEL_STUDIOS_COLUMNS:
        parts = [[sentence] for sentence in every]
    numbered = all(
        len(row) > 2 and row[0] == str(n) for rows in every for n, row in enumerate(rows, 1)
    )
    for number, sentences in enumerate(parts, start=1):
        refuse_too_long(sum(map(len, sentences)), source.file)
        name = f"{source.file.stem}-{number}" if len(parts) > 1 else source.file.stem
        words = ([row[1 if numbered else 0] for row in rows] for rows in sentences)
        tags = [tag for rows in sentences for tag in well_formed(row[-1] for row in rows)]
        yield annotated(sentences_document(name, words), tags)


def _sentences_by_document(source: Source) -> list[list[_Sentence]]:
    fits = {dialect: dialect.fit(source) for dialect in _DIALECTS}
    fallback = _Dialect(0, "\t" if "\t" in source.opening else " ")
    dialect = max(fits, key=fits.__getitem__) if any(fits.values()) else fallback
    lines = source.text.split("\n")
    if long := next((n for n, line in enumerate(lines, 1) if len(line) > MAX_WORD_CHARACTERS), 0):
        raise UserError(f"{source.file}: line {long}: over {MAX_WORD_CHARACTERS:,} characters")
    above = list(takewhile(lambda c: not _is_tagged(c) or _is_header(c), map(dialect.cells, lines)))
    _tell_of_lost_lines(above, source)
    documents: list[list[_Sentence]] = [[[]]]
    for number, cells in enumerate(map(dialect.cells, lines[len(above) :]), len(above) + 1):
        if cells[:1] == [_DOCUMENT_START]:
            documents.append([[]])
        elif _is_tagged(cells):
            documents[-1][-1].append(cells)
        elif not cells:
            documents[-1].append([])
        elif not cells[0].startswith("#"):
            raise UserError(
                f"{source.file}: line {number}: should be a word, then a tag such as B-PER or O"
            )
    written = ([sentence for sentence in document if sentence] for document in documents)
    return [document for document in written if document]


def _tell_of_lost_lines(above: list[list[str]], source: Source) -> None:
    """They may be a title, or words whose tags are mistyped."""
    lost = [
        (number, " ".join(cells)[:40])
        for number, cells in enumerate(above, start=1)
        if cells and not cells[0].startswith("#") and cells[-1].upper() not in _HEADINGS
    ]
    if lost:
        count = f"{len(lost)} lines" if lost[1:] else "1 line"
        source.notes.append(
            f"passed over {count} before the first tag such as B-PER or O,"
            f" from line {lost[0][0]}: {lost[0][1]!r}"
        )


def _is_tagged(cells: list[str]) -> bool:
    if len(cells) < 2 or cells[0] == _DOCUMENT_START:
        return cells[:1] == [_DOCUMENT_START]
    is_comment = cells[0].startswith("#") and "=" in "".join(cells[:3])[1:]
    return not is_comment and (is_marked(cells[-1]) or bool(_BARE_LABEL.fullmatch(cells[-1])))


def _is_header(cells: list[str]) -> bool:
    return cells[-1] in _HEADINGS
