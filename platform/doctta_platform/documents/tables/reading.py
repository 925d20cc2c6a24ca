"""One table's rows, from the page's geometry, each word's chances, and the table's rules."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import permutations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.tables.body import Body, BodyFinder
from doctta_platform.documents.tables.columns import Assignment, Stack, assign, stacks_of
from doctta_platform.documents.tables.habits import (
    ColumnHabits,
    heading_from,
    heading_over,
    likeness,
)
from doctta_platform.documents.tables.lines import Line, Lines, Piece
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import Fields, heading_of
from doctta_platform.specs.value_rules import ValueRule

Chances = Mapping[str, NDArray[np.float64]]
"""For each column, each of the document's words' chance of being in it."""
Votes = Mapping[tuple[str, str], float]
"""For a column and a stack's `slot_of`, the share of a template's documents that have it there."""

# What each sign adds to a stack's log odds of being a column.
_FAINT, _HEADING, _VOTES, _SUM_IS_PRINTED, _RULE_KEPT, _RULE_BROKEN = 0.05, 2.5, 3, 1.5, 4, -1.5
_UNLIKELY = -0.3
_MOST_STACKS = 16
_MOST_ORDERS = 120
"""Of a line's numbers, tried against a rule."""
_SURE_WORD, _NO_PART = 0.9, 0.02


@dataclass(frozen=True)
class Cell:
    entity: Entity
    confidence: float
    slot: str


Rows = list[dict[str, Cell]]


@dataclass(frozen=True)
class TableReader:
    lines: Lines
    columns: Fields
    chances: Chances
    rules: Sequence[ValueRule] = ()
    habits: Mapping[str, ColumnHabits] = field(default_factory=dict)
    claimed: Container[int] = ()
    votes: Votes = field(default_factory=dict)

    def rows(self) -> Rows:
        rows, amounts = self.body.rows, self._amounts
        numbers = ((n, piece) for n, row in enumerate(rows) for piece in row.line.numbers)
        given = self._assigned(amounts, stacks_of(numbers))
        words = {
            name: {n: self._number(name, stack, n).words for n in stack.by_row}
            for name, (stack, _) in given.items()
        }
        taken = {word for own in words.values() for cell in own.values() for word in cell}
        others = [name for name in self.columns if name not in amounts]
        for name, (stack, sure) in self._assigned(others, self._text_stacks(taken)).items():
            given[name] = stack, sure
            words[name] = {n: self._trimmed(name, stack.words_of(n)) for n in stack.by_row}

        def cell(name: str, row: int) -> Cell:
            (stack, sure), own = given[name], words[name][row]
            support = self._support[rows[row].line.index]
            if name not in amounts:
                support = (support + self.chances[name][list(own)].min()) / 2
            return Cell(Entity(name, own), sure * (0.5 + 0.499 * support), slot_of(stack))

        found = (
            {name: cell(name, n) for name in self.columns if n in words.get(name, ())}
            for n in range(len(rows))
        )
        return list(filter(None, found))

    @cached_property
    def body(self) -> Body:
        return BodyFinder(self.lines, self._support, bool(self._amounts), self.claimed).find()

    @cached_property
    def _amounts(self) -> list[str]:
        return [name for name, one in self.columns.items() if one.type == "amount"]

    @cached_property
    def _row_rules(self) -> list[ValueRule]:
        """The equations between a row's own amounts."""
        own = (one for one in self.rules if one.is_equation and {*one.names} <= {*self._amounts})
        return [one for one in own if not any(variable.is_sum for variable in one.variables)]

    @cached_property
    def _support(self) -> list[float]:
        """A tagger that mixes the columns up may still know a row, and arithmetic needs none."""
        in_table = np.sum(list(self.chances.values()), axis=0).clip(max=1)
        count = min(len(self.columns), 3)

        def support(line: Line) -> float:
            pieces = (fmean(in_table[list(one.words)]) for one in line.numbers + line.texts)
            tagged = sum(sorted(pieces)[-count:]) / count
            return (3 + tagged) / 4 if self._keeps_a_rule(line) else tagged

        return list(map(support, self.lines.all))

    def _keeps_a_rule(self, line: Line) -> bool:
        for rule in (one for one in self._row_rules if 2 < len(one.names) <= len(line.numbers)):
            numbers = list(filter(None, map(self.lines.amount_of, line.numbers)))
            while math.perm(len(numbers), len(rule.names)) > _MOST_ORDERS:
                del numbers[0]
            orders = permutations(numbers, len(rule.names))
            if any(rule.holds(dict(zip(rule.names, one, strict=True))) for one in orders):
                return True
        return False

    def _text_stacks(self, taken: set[int]) -> list[Stack]:
        """A row's own line sets the stacks. Wrapped text joins the one that it begins in."""
        rows, runs = (
            self.body.rows,
            cache(lambda one: self.lines.runs(one.words, one.height, taken)),
        )
        stacks = stacks_of(
            (n, piece)
            for n, row in enumerate(rows)
            for line in ([row.line] if row.line.texts else [row.line, *row.more[:1]])
            for piece in runs(line)
        )
        for stack in stacks:
            stack.by_row.clear()
        for n, row in enumerate(rows):
            for line in sorted([row.line, *row.more], key=lambda one: one.index):
                for piece in runs(line):
                    if own := next((one for one in stacks if piece.overlaps(one.extent)), None):
                        own.by_row.setdefault(n, []).append(piece)
        return [one for one in stacks if one.by_row]

    def _assigned(self, names: list[str], stacks: list[Stack]) -> dict[str, tuple[Stack, float]]:
        stacks = sorted(stacks, key=lambda one: -len(one.by_row))[:_MOST_STACKS]
        for stack in stacks:
            stack.heading = heading_over(self.lines, self.body.heading, stack.extent)
        scores = {name: {stack: self._score(name, stack) for stack in stacks} for name in names}
        # Where nothing is known of the columns, the order in which they were named stands in.
        is_known = self.habits.keys() >= {*names}
        places = {n: self.habits[n].place if is_known else names.index(n) for n in names}

        @cache
        def kept(rule: ValueRule, *own: Stack) -> float:
            rows = {n for stack in own for n in stack.by_row}
            verdicts = [
                rule.holds(
                    {
                        name: self._amount(name, s, n)
                        for name, s in zip(rule.names, own, strict=True)
                    }
                )
                for n in rows
            ]
            return (_RULE_KEPT * verdicts.count(True) + _RULE_BROKEN * verdicts.count(False)) / len(
                rows
            )

        def together(given: Assignment) -> float:
            rules = (one for one in self._row_rules if given.keys() >= {*one.names})
            return sum(kept(rule, *(given[name] for name in rule.names)) for rule in rules)

        return assign(scores, places, together)

    def _score(self, name: str, stack: Stack) -> float:
        settings, habits = self.columns[name], self.habits.get(name)
        cells: list[float | str]
        if settings.type == "amount":
            amounts = [self._amount(name, stack, n) for n in stack.by_row]
            cells = [one for one in amounts if one is not None]
        else:
            texts = (self.lines.text_of(stack.words_of(n)) for n in stack.by_row)
            cells = [one for one in texts if settings.type == "text" or readings(one, settings)]
        if not cells:
            return -np.inf
        tagged = fmean(self.chances[name][stack.words_of(n)].mean() for n in stack.by_row)
        names = map(heading_from, (heading_of(name), settings.description or ""))
        known, heading = [*names, *(habits.headings if habits else ())], heading_from(stack.heading)
        return (
            _UNLIKELY
            + math.log1p(tagged / _FAINT)
            + _HEADING * max(likeness(heading, one) for one in known) ** 2
            + (habits.fit(cells) if habits else 0)
            + math.log(len(cells) / len(self.body.rows)) / 2
            + _VOTES * self.votes.get((name, slot_of(stack)), 0)
            + _SUM_IS_PRINTED * self._is_summed(name, cells)
        )

    def _is_summed(self, name: str, cells: Sequence[float | str]) -> bool:
        """As a rule says, somewhere outside the rows."""
        if not any(one.is_sum and one.name == name for r in self.rules for one in r.variables):
            return False
        return round(sum(map(float, cells)), 2) in self._other_amounts

    @cached_property
    def _other_amounts(self) -> set[float]:
        rows = {row.line for row in self.body.rows}
        pieces = (one for line in self.lines.all if line not in rows for one in line.numbers)
        return {round(amount, 2) for amount in map(self.lines.amount_of, pieces) if amount}

    def _number(self, name: str, stack: Stack, row: int) -> Piece:
        pieces = stack.by_row[row]
        if len(pieces) == 1:
            return pieces[0]
        return max(reversed(pieces), key=lambda one: self.chances[name][list(one.words)].mean())

    def _amount(self, name: str, stack: Stack, row: int) -> float | None:
        return self.lines.amount_of(self._number(name, stack, row)) if row in stack.by_row else None

    def _trimmed(self, name: str, words: list[int]) -> tuple[int, ...]:
        """A tagger that is sure of a cell also knows a code before it, or a remark below."""
        chances = self.chances[name][words]
        kept = np.flatnonzero(chances >= _NO_PART * (chances.max() >= _SURE_WORD))
        return tuple(words[kept[0] : kept[-1] + 1])


def slot_of(stack: Stack) -> str:
    """What tells it from the others throughout a template."""
    return stack.heading.casefold() or f"{stack.right // 50:.0f}"
