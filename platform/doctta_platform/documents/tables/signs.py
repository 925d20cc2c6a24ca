"""What speaks for a line being a table's row: a tagger, arithmetic, and headings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.tables.habits import (
    ColumnHabits,
    Heading,
    heading_from,
    likeness,
)
from doctta_platform.documents.tables.lines import Line, Lines
from doctta_platform.specs.fields import Fields, heading_of
from doctta_platform.specs.value_rules import ValueRule

Chances = Mapping[str, NDArray[np.float64]]
"""For each column, each of the document's words' chance of being in it."""

_NAMED, _LINES_DOWN = 0.75, 3
_MOST_ORDERS = 120
"""Of a line's numbers, tried against a rule."""


@dataclass(frozen=True)
class TableSigns:
    lines: Lines
    columns: Fields
    chances: Chances
    rules: Sequence[ValueRule] = ()
    habits: Mapping[str, ColumnHabits] = field(default_factory=dict)

    @cached_property
    def _amounts(self) -> list[str]:
        return [name for name, one in self.columns.items() if one.type == "amount"]

    @cached_property
    def _row_rules(self) -> list[ValueRule]:
        """The equations between a row's own amounts."""
        own = (one for one in self.rules if one.is_equation and {*one.names} <= {*self._amounts})
        return [one for one in own if not any(variable.is_sum for variable in one.variables)]

    @cached_property
    def _tagged(self) -> list[float]:
        """How much of a row each line is. A tagger that mixes the columns up may still know."""
        in_table = np.sum(list(self.chances.values()), axis=0).clip(max=1)
        count = min(len(self.columns), 3)

        def of(line: Line) -> float:
            numbers = [fmean(in_table[list(one.words)]) for one in line.numbers]
            # A run of text may hold a cell among other words.
            texts = [fmean(np.sort(in_table[list(one.words)])[-2:]) for one in line.texts]
            return sum(sorted(numbers + texts)[-count:]) / count

        return list(map(of, self.lines.all))

    @cached_property
    def _support(self) -> list[float]:
        """Arithmetic and headings need no tagger."""
        pairs = zip(self.lines.all, self._tagged, strict=True)
        supports = [(3 + own) / 4 if self._keeps_a_rule(line) else own for line, own in pairs]
        for line in self._first_under_a_heading():
            supports[line.index] = (2 + supports[line.index]) / 3
        return supports

    def _first_under_a_heading(self) -> Iterator[Line]:
        """Where a line names two of the columns, the next that has something under each name."""
        every = self.lines.all
        for line in (one for one in every if len(one.texts) > 1 and len(one.numbers) < 2):
            named = {
                name: piece
                for piece in line.texts
                for name in self.columns
                if self._named_by(name, self.lines.text_of(piece.words)) >= _NAMED
            }
            reach = 2 * line.height
            wide = {n: one.widened(reach) for n, one in named.items()}
            for below in (
                every[line.index + 1 :][:_LINES_DOWN] if len({*named.values()}) > 1 else ()
            ):
                own = {n: below.numbers if n in self._amounts else below.texts for n in named}
                if below.numbers and all(any(map(wide[n].overlaps, own[n])) for n in named):
                    yield below
                    break

    def _keeps_a_rule(self, line: Line) -> bool:
        for rule in (one for one in self._row_rules if 2 < len(one.names) <= len(line.numbers)):
            numbers = list(filter(None, map(self.lines.amount_of, line.numbers)))
            while math.perm(len(numbers), len(rule.names)) > _MOST_ORDERS:
                del numbers[0]
            orders = permutations(numbers, len(rule.names))
            if any(rule.holds(dict(zip(rule.names, one, strict=True))) for one in orders):
                return True
        return False

    def _named_by(self, name: str, text: str) -> float:
        heading = heading_from(text)
        return max(likeness(heading, one) for one in self._headings[name])

    @cached_property
    def _headings(self) -> dict[str, list[Heading]]:
        return {
            name: [
                *map(heading_from, (heading_of(name), settings.description or "")),
                *(self.habits[name].headings if name in self.habits else ()),
            ]
            for name, settings in self.columns.items()
        }
