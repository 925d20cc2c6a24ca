"""Finding a CSV's rows on the page. The table is read as if a tagger knew their values."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

import numpy as np
from rapidfuzz import fuzz, process

from doctta_platform.documents.document import Document
from doctta_platform.documents.field_tags.sheet import meanings_of
from doctta_platform.documents.tables.lines import Line, Lines
from doctta_platform.documents.tables.reading import TableReader
from doctta_platform.documents.tables.signs import Chances
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.documents.word_parts import keys_in
from doctta_platform.specs.fields import Fields

_MISREAD_WORD, _MISREAD_CELL = 70, 60
"""The least likeness, of 100."""
_MOST_ROWS_A_KEY, _MOST_TRIED = 50, 5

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
    chances, left = lookup.chances(), dict(enumerate(rows))
    read = TableReader(lookup.lines, columns, chances).rows()
    on_page = [{name: cell.entity for name, cell in row.items()} for row in read]

    def agreeing(cells: Mapping[str, Entity], number: int) -> list[str]:
        return [n for n in cells if rows[number][n] and lookup.agrees(cells[n], rows[number][n])]

    def best(cells: Mapping[str, Entity]) -> tuple[list[str], int]:
        like = lookup.rows_like([word for one in cells.values() for word in one.words])
        likest = islice((number for number in like if number in left), _MOST_TRIED)
        return max(
            ((agreeing(cells, n), n) for n in likest), key=lambda one: len(one[0]), default=([], 0)
        )

    # A row within a row has some of its values, so the fullest likeness chooses first.
    spare: list[Entity] = []
    for cells in sorted(on_page, key=lambda cells: -len(best(cells)[0])):
        names, number = best(cells)
        if not names:
            spare += cells.values()
            continue
        found.placed += [cells[name] for name in names]
        found.doubtful += [one for name, one in cells.items() if name not in names]
        found.not_found += [
            (n, cell) for n, cell in left.pop(number).items() if cell and n not in names
        ]
    found.doubtful += spare if left else []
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
        self._amounts, self._same_day = cache(self._amounts_of), cache(self._is_same_day)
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
        for name in (one for one in chances if self._columns[one].type == "text"):
            chances[name][:] = [is_in(name, word) for word in words]
        found, most = list(filter(None, map(self._values_on, self.lines.all))), Counter[int]()
        for number, cells in found:
            most[number] = max(most[number], len(cells))
        # Only a row's best lines count, and not those that repeat a part of it.
        for cells in (cells for number, cells in found if len(cells) == most[number]):
            for name, own in cells.items():
                chances[name][own] = 1
        return chances

    def _values_on(self, line: Line) -> tuple[int, dict[str, list[int]]] | None:
        """The row that has the most of its amounts and dates on this line, and their words."""
        has_dates = any(one.type == "date" for one in self._columns.values())
        pieces = {"amount": line.numbers, "date": self.lines.dates_on(line) if has_dates else ()}

        def words_of(name: str, cell: str) -> list[int]:
            own = pieces.get(self._columns[name].type, ()) if cell else ()
            return [
                w for one in own if self.agrees(Entity(name, one.words), cell) for w in one.words
            ]

        rows = (
            (
                n,
                {
                    name: own
                    for name, cell in self._rows[n].items()
                    if (own := words_of(name, cell))
                },
            )
            for n in islice(self.rows_like(line.words), _MOST_TRIED)
        )
        return max(rows, key=lambda row: len(row[1]), default=None)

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
            return self._same_day(entity.label, text, cell)
        return fuzz.ratio(*("".join(keys_in(one)) for one in (text, cell))) >= _MISREAD_CELL

    def _is_same_day(self, name: str, text: str, cell: str) -> bool:
        settings = self._columns[name]
        return any(day in readings(text, settings) for _, day in meanings_of(cell, settings))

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
