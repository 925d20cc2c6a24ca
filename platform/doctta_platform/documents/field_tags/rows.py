"""Finding a CSV's rows on the page. The table is read as if a tagger knew their values."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from rapidfuzz import fuzz, process

from doctta_platform.documents.document import Document
from doctta_platform.documents.field_tags.sheet import meanings_of
from doctta_platform.documents.tables.lines import Line, Lines
from doctta_platform.documents.tables.reading import Chances, TableReader
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.documents.word_parts import keys_in
from doctta_platform.specs.fields import Fields

_MISREAD_WORD, _MISREAD_CELL = 70, 60
"""The least likeness, of 100."""
_MOST_ROWS_A_KEY = 50

Row = Mapping[str, str]


@dataclass
class PlacedRows:
    placed: list[Entity] = field(default_factory=list)
    doubtful: list[Entity] = field(default_factory=list)
    not_found: list[tuple[str, str]] = field(default_factory=list)
    """Each cell's column and value."""


def place_rows(document: Document, rows: Sequence[Row], columns: Fields) -> PlacedRows:
    found = PlacedRows()
    if not rows:
        return found
    lookup = _Lookup(Lines(document, next(iter(columns.values())).locale), rows, columns)
    chances, left = lookup.chances(), dict(enumerate(map(dict, rows)))
    for cells in TableReader(lookup.lines, columns, chances).rows():
        words = [word for cell in cells.values() for word in cell.entity.words]
        number = next((n for n in lookup.rows_like(words) if n in left), None)
        wanted = {} if number is None else left.pop(number)
        for name, cell in cells.items():
            if wanted.get(name) and lookup.agrees(cell.entity, wanted[name]):
                found.placed.append(cell.entity)
                del wanted[name]
            else:
                found.doubtful.append(cell.entity)
        found.not_found += [(name, value) for name, value in wanted.items() if value]
    found.not_found += [pair for row in left.values() for pair in row.items() if pair[1]]
    taken = {word for one in found.placed for word in one.words}
    for name in {name: None for name, _ in found.not_found}:
        words = np.flatnonzero(chances[name]).tolist()
        found.doubtful += [Entity(name, (word,)) for word in words if word not in taken]
    return found


class _Lookup:
    """The rows by their amounts and words, so that time grows with their number and no faster."""

    def __init__(self, lines: Lines, rows: Sequence[Row], columns: Fields) -> None:
        self.lines, self._rows, self._columns = lines, rows, columns
        self._rows_with = defaultdict[Hashable, list[int]](list)
        self._vocabulary: dict[str, set[str]] = {name: set() for name in columns}
        self._amounts = cache(self._amounts_of)
        for number, row in enumerate(rows):
            keys = set[Hashable]()
            for name, cell in row.items():
                if columns[name].type == "amount":
                    keys |= self._amounts(name, cell)
                else:
                    keys.update(own := keys_in(cell))
                    self._vocabulary[name].update(own)
            for key in keys:
                self._rows_with[key].append(number)
        self._number_at = {one.words[0]: one for line in lines.all for one in line.numbers}

    def chances(self) -> Chances:
        words = self.lines.document.words
        chances = {name: np.zeros(len(words)) for name in self._columns}
        is_in = cache(self._is_in_the_column)
        for line in self.lines.all:
            row = self._rows[next(self.rows_like(line.words), 0)]
            for name, cell in row.items():
                if self._columns[name].type == "text":
                    own = [w for w in line.words if is_in(name, words[w])]
                else:
                    own = list(self._words_meaning(name, cell, line))
                chances[name][own] = 1
        return chances

    def rows_like(self, words: Sequence[int]) -> Iterator[int]:
        """The likest first, and of equals the earliest. A rare value says more."""
        keys: set[Hashable] = {*keys_in(self.lines.text_of(words))}
        for piece in filter(None, map(self._number_at.get, words)):
            keys.update(self.lines.amounts_in(self.lines.text_of(piece.words)))
        shares, common = Counter[int](), []
        for holders in filter(None, map(self._rows_with.get, keys)):
            if len(holders) > _MOST_ROWS_A_KEY:
                common.append(holders)
                continue
            for number in holders:
                shares[number] += _MOST_ROWS_A_KEY // len(holders)
        yield from sorted(shares, key=lambda number: (-shares[number], number))
        yield from min(common, key=lambda holders: (len(holders), holders[0]), default=())

    def agrees(self, entity: Entity, cell: str) -> bool:
        text, settings = self.lines.text_of(entity.words), self._columns[entity.label]
        if settings.type == "amount":
            return not self._amounts(entity.label, cell).isdisjoint(self.lines.amounts_in(text))
        if settings.type == "date":
            return any(day in readings(text, settings) for _, day in meanings_of(cell, settings))
        return fuzz.ratio(*("".join(keys_in(one)) for one in (text, cell))) >= _MISREAD_CELL

    def _words_meaning(self, name: str, cell: str, line: Line) -> Iterator[int]:
        is_amount = self._columns[name].type == "amount"
        pieces = line.numbers if is_amount else self.lines.runs(line.words, line.height, set())
        for piece in pieces if cell else ():
            if self.agrees(Entity(name, piece.words), cell):
                yield from piece.words

    def _amounts_of(self, name: str, cell: str) -> set[float]:
        meanings = meanings_of(cell.rstrip("% "), self._columns[name])
        return {float(one) for _, one in meanings}  # type: ignore[arg-type]

    def _is_in_the_column(self, name: str, word: str) -> bool:
        known = self._vocabulary[name]
        return any(
            key in known
            or (
                key.isalpha()
                and process.extractOne(key, known, scorer=fuzz.ratio, score_cutoff=_MISREAD_WORD)
            )
            for key in keys_in(word)
        )
