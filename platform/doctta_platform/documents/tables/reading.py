"""One table's rows, from the page's geometry, each word's chances, and the table's rules."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from doctta_platform.documents.tables.body import Body, BodyFinder
from doctta_platform.documents.tables.columns import (
    Assignment,
    Stack,
    assign,
    text_stacks,
    value_stacks,
)
from doctta_platform.documents.tables.habits import (
    heading_over,
)
from doctta_platform.documents.tables.signs import TableSigns
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import FieldType
from doctta_platform.specs.value_rules import ValueRule

Votes = Mapping[tuple[str, str], float]
"""For a column and a stack's `slot_of`, the share of a template's documents that have it there."""

# What each sign adds to a stack's log odds of being a column.
_FAINT, _HEADING, _VOTES, _SUM_IS_PRINTED, _RULE_KEPT, _RULE_BROKEN = 0.05, 4, 3, 1.5, 4, -1.5
_UNLIKELY, _ANY_AT_ALL = -0.3, 1.5
"""A layout may lack a column, but seldom all of a type."""
_MOST_STACKS = 16
_SURE_WORD, _NO_PART = 0.9, 0.02


@dataclass(frozen=True)
class Cell:
    entity: Entity
    confidence: float
    slot: str


Rows = list[dict[str, Cell]]


@dataclass(frozen=True)
class TableReader(TableSigns):
    claimed: Container[int] = ()
    votes: Votes = field(default_factory=dict)
    familiarity: float = 1
    """On a strange template a tagger is as sure as ever, but goes by position, and counts less."""

    def rows(self) -> Rows:
        rows, amounts = self.body.rows, self._amounts
        given = self._assigned(amounts, value_stacks([row.line.numbers for row in rows]))
        words = {
            name: {n: tuple(stack.words_of(n)) for n in stack.by_row}
            for name, (stack, _) in given.items()
        }

        def taken() -> set[int]:
            return {word for own in words.values() for cell in own.values() for word in cell}

        def add(kind: FieldType, stacks: Callable[[], list[Stack]]) -> None:
            names = [name for name, one in self.columns.items() if one.type == kind]
            for name, (stack, sure) in self._assigned(names, stacks() if names else []).items():
                given[name] = stack, sure
                words[name] = {n: self._trimmed(name, stack.words_of(n)) for n in stack.by_row}

        add("date", lambda: self._date_stacks(taken()))
        add("text", lambda: self._text_stacks(taken()))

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
        texts = len(self.columns) - len(self._amounts)
        is_at_home = self.familiarity > 0.5 and max(self._tagged, default=0) > _SURE_WORD
        return BodyFinder(
            self.lines, self._support, bool(self._amounts), self.claimed, texts, is_at_home
        ).find()

    def _date_stacks(self, taken: set[int]) -> list[Stack]:
        dates = (self.lines.dates_on(row.line) for row in self.body.rows)
        return value_stacks([[d for d in own if taken.isdisjoint(d.words)] for own in dates])

    def _are_in_two_columns(self, first: int, second: int) -> bool:
        own = [
            {n for n in self.columns if self.chances[n][w] > _SURE_WORD} for w in (first, second)
        ]
        return self.familiarity > 0.5 and all(own) and own[0].isdisjoint(own[1])

    def _text_stacks(self, taken: set[int]) -> list[Stack]:
        """A row's own line sets the stacks. Wrapped text joins the one that it begins in."""
        rows, runs = (
            self.body.rows,
            cache(
                lambda one: self.lines.runs(one.words, one.height, taken, self._are_in_two_columns)
            ),
        )
        stacks = text_stacks(
            piece
            for row in rows
            for line in ([row.line] if row.line.texts else [row.line, *row.more[:1]])
            for piece in runs(line)
        )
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
            pairs = list(zip(rule.names, own, strict=True))
            numbers = ({name: self._amount(stack, n) for name, stack in pairs} for n in rows)
            # Zeros keep any rule.
            verdicts = [rule.holds(one) for one in numbers if all(one.values())]
            return sum(_RULE_KEPT if holds else _RULE_BROKEN for holds in verdicts) / len(rows)

        def together(given: Assignment) -> float:
            rules = (one for one in self._row_rules if given.keys() >= {*one.names})
            return _ANY_AT_ALL * bool(given) + sum(
                kept(rule, *(given[name] for name in rule.names)) for rule in rules
            )

        return assign(scores, places, together)

    def _score(self, name: str, stack: Stack) -> float:
        settings, habits = self.columns[name], self.habits.get(name)
        cells: list[float | str]
        texts = [self.lines.text_of(stack.words_of(n)) for n in stack.by_row]
        if settings.type == "amount":
            amounts = [self._amount(stack, n) for n in stack.by_row]
            cells = [one for one in amounts if one is not None]
        else:
            cells = list(texts)
        if not cells:
            return -np.inf
        tagged = fmean(self.chances[name][stack.words_of(n)].mean() for n in stack.by_row)
        return (
            _UNLIKELY
            + math.log1p(tagged / _FAINT) * (1 + 3 * self.familiarity) / 4
            + _HEADING * self._named_by(name, stack.heading) ** 2
            + (habits.fit(cells) if habits else 0)
            - (habits.misfit_of_form(texts) if habits and settings.type == "amount" else 0)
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

    def _amount(self, stack: Stack, row: int) -> float | None:
        return self.lines.amount_of(stack.by_row[row][0]) if row in stack.by_row else None

    def _trimmed(self, name: str, words: list[int]) -> tuple[int, ...]:
        """A tagger that is sure of a cell also knows a code before it, or a remark below."""
        chances = self.chances[name][words]
        kept = np.flatnonzero(chances >= _NO_PART * (chances.max() >= _SURE_WORD))
        return tuple(words[kept[0] : kept[-1] + 1])


def slot_of(stack: Stack) -> str:
    """What tells it from the others throughout a template."""
    return stack.heading.casefold() or f"{stack.right // 50:.0f}"
