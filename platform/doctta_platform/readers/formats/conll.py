"""CoNLL: a word a line with its tag last, and an empty line after each sentence."""

import csv
from collections.abc import Iterator
from itertools import dropwhile

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import is_marked, well_formed
from doctta_platform.documents.text import annotated, sentences_document
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import refuse_too_long
from doctta_platform.readers.files import MAX_WORD_CHARACTERS
from doctta_platform.readers.source import Source

_DOCUMENT_START = "-DOCSTART-"
_SEPARATORS = "\t ,;"
_LINES_TO_JUDGE = 200

_Sentence = list[list[str]]


def recognises(source: Source) -> bool:
    return max(_tagged_share(source, separator) for separator in _SEPARATORS) > 0.7


def read(source: Source) -> Iterator[LabelledDocument]:
    """Without -DOCSTART- lines, each sentence is a document."""
    parts = _sentences_by_document(source)
    if _DOCUMENT_START not in source.text:
        parts = [[sentence] for part in parts for sentence in part]
    if not parts:
        raise UserError(f"{source.file}: has no line with a word and a tag such as B-PER or O")
    for number, sentences in enumerate(parts, start=1):
        refuse_too_long(sum(map(len, sentences)), source.file)
        name = f"{source.file.stem}-{number}" if len(parts) > 1 else source.file.stem
        tags = [tag for rows in sentences for tag in well_formed(row[-1] for row in rows)]
        yield annotated(sentences_document(name, map(_words, sentences)), tags)


def _sentences_by_document(source: Source) -> list[list[_Sentence]]:
    # Of equals the first wins, so a word with a space in it survives between tabs.
    separator = max(_SEPARATORS, key=lambda one: _tagged_share(source, one))
    rows = enumerate((_cells(line, separator) for line in source.text.split("\n")), start=1)
    documents: list[list[_Sentence]] = [[[]]]
    for number, cells in dropwhile(lambda row: not _is_tagged(row[1]), rows):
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


def _words(sentence: _Sentence) -> list[str]:
    numbered = all(len(row) > 2 and row[0] == str(n) for n, row in enumerate(sentence, start=1))
    return [row[1 if numbered else 0] for row in sentence]


def _tagged_share(source: Source, separator: str) -> float:
    lines = (line for line in source.opening.split("\n") if not line.startswith("# "))
    rows = [
        cells
        for _, line in zip(range(_LINES_TO_JUDGE), lines, strict=False)
        if (cells := _cells(line, separator))
    ]
    tagged = [cells for cells in rows if _is_tagged(cells)]
    # A sentence that happens to end in "e-mail" is not a table.
    if len({len(cells) for cells in tagged}) > 2 or not any(
        row[-1][0].isupper() or row[-1] == "o" for row in tagged
    ):
        return 0.0
    return len(tagged) / len(rows) if len(tagged) > 1 else 0.0


def _cells(line: str, separator: str) -> list[str]:
    if len(line) > MAX_WORD_CHARACTERS:
        return [line]
    cells = (
        next(csv.reader([line], delimiter=separator), [])
        if separator in ",;"
        else line.split(separator)
    )
    return [cell.strip() for cell in cells if cell.strip()]


def _is_tagged(cells: list[str]) -> bool:
    return cells[:1] == [_DOCUMENT_START] or (len(cells) > 1 and is_marked(cells[-1]))
