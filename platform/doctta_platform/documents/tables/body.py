"""Which lines begin a table's rows, and which only go on with one."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from rapidfuzz.fuzz import ratio

from doctta_platform.documents.tables.lines import Line, Lines, Piece

_SURE, _PASSED_OVER, _CONCEIVABLE = 0.55, 0.2, 0.05
"""Of a line's support."""
_NEIGHBOURS = 30
_MOST_ANCHORS = 20
_SAME_HEADING = 80
_CENT = 0.011
# In line heights.
_END_OF_A_TABLE, _WRAP, _SAME_GAP, _INDENT = 5.0, 1.3, 0.25, 2.0


@dataclass
class Row:
    line: Line
    """The one with its numbers."""
    more: list[Line] = field(default_factory=list)
    """Wrapped text, above it or below."""


@dataclass(frozen=True)
class Body:
    rows: list[Row]
    heading: Line | None


@dataclass
class _Block:
    """Lines that follow each other closely, under one heading."""

    heading: Line | None
    lines: list[Line]


@dataclass(frozen=True)
class BodyFinder:
    lines: Lines
    support: Sequence[float]
    """For each line, from 0 to 1: how much of a row it is, apart from where it stands."""
    by_numbers: bool
    """Otherwise rows are known by their text, as in a table without amounts."""
    claimed: Container[int]
    """Words that are probably a field's value, such as the total."""
    text_columns: int
    is_at_home: bool
    """The tagger knows this table, so a line that it passes over is no row, however it lines up."""

    def find(self) -> Body:
        model = self._model_row()
        if model is None:
            return Body([], None)
        blocks = list(self._blocks(model))
        heading = next(block.heading for block in blocks if model in block.lines)
        rows: list[Row] = []
        section, sums = 0, _Sums(self.lines, model)
        for block in (one for one in blocks if self._is_of_the_table(one, model, heading)):
            first, after_a_sum = len(rows), False
            lines = [one for one in block.lines if self._shared(one, model)]
            for n, line in enumerate(lines):
                if self._is_a_sum(
                    lines[n : n + _NEIGHBOURS], model, sums.under(line, rows), section
                ):
                    section, after_a_sum = len(rows), True
                elif self.is_at_home and self.support[line.index] < _PASSED_OVER:
                    continue
                elif self._is_full(line, model) or self._is_a_thin_row(
                    lines[n : n + 3], model, after_a_sum
                ):
                    rows.append(Row(line))
                    after_a_sum = False
            self._add_wrapped_lines(rows[first:], block, model)
        return Body(rows, heading)

    def _anchors(self, line: Line) -> Sequence[Piece]:
        return (line.numbers if self.by_numbers else line.numbers + line.texts)[-_MOST_ANCHORS:]

    def _shared(self, line: Line, model: Line) -> int:
        """How many of the model row's anchors have one of this line's under them."""
        own = self._anchors(line)
        return sum(any(map(anchor.overlaps, own)) for anchor in self._anchors(model))

    def _is_full(self, line: Line, model: Line) -> bool:
        shared = self._shared(line, model)
        return shared >= 2 and 2 * shared > len(self._anchors(model))

    def _model_row(self) -> Line | None:
        """The line that the most support lines up with."""
        lines = [one for one in self.lines.all if self._anchors(one)]
        sizes = [len(self._anchors(one)) for one in lines]
        best, model = 0.0, None
        for n, line in enumerate(lines):
            if self.support[line.index] < _CONCEIVABLE:
                continue
            merit = 0.1 * self.support[line.index] + 0.01 * sizes[n]
            for m in range(max(n - _NEIGHBOURS, 0), min(n + _NEIGHBOURS, len(lines))):
                likeness = self._shared(lines[m], line) / max(sizes[n], sizes[m])
                if likeness > 0.5:
                    merit += likeness * (self.support[lines[m].index] + 0.05 * min(sizes[m] - 1, 3))
            if merit > best:
                best, model = merit, line
        return model

    def _blocks(self, model: Line) -> Iterator[_Block]:
        block, last = _Block(None, []), None
        for line in self.lines.all:
            is_heading = line is not model and self._is_heading(line, model)
            is_far = last is not None and (
                line.page != last.page or line.top - last.bottom > _END_OF_A_TABLE * line.height
            )
            if is_heading or is_far:
                yield block
                block = _Block(line if is_heading else None, [])
            if not is_heading:
                block.lines.append(line)
            last = line
        yield block

    def _is_heading(self, line: Line, model: Line) -> bool:
        """Words stand where a row has its numbers."""
        if len(line.texts) < 2 or self.support[line.index] > _SURE:
            return False
        anchors, reach = self._anchors(model), _INDENT * line.height
        wide = (one.widened(reach) for one in anchors)
        headed = sum(any(map(one.overlaps, line.texts)) for one in wide)
        return 2 * headed >= len(anchors) and not (self.by_numbers and self._shared(line, model))

    def _is_of_the_table(self, block: _Block, model: Line, heading: Line | None) -> bool:
        if model in block.lines:
            return True
        anchors = len(self._anchors(model))
        wanted = min(anchors, 2)
        if heading and block.heading:
            texts = (self.lines.text_of(one.words) for one in (heading, block.heading))
            if ratio(*texts) >= _SAME_HEADING:
                return True
            # Values under their keys look like a table too. A section of this one fits it exactly.
            wanted = anchors
        sure = (one for one in block.lines if self.support[one.index] > _SURE)
        return any(self._shared(one, model) >= wanted for one in sure)

    def _is_a_sum(
        self, ahead: Sequence[Line], model: Line, above: list[float], section: int
    ) -> bool:
        """Of the rows since the last one, or of all: a subtotal, or a sum carried forward.

        `ahead` are the line and those after it, and `above` the rows' running sums.
        """
        amounts = [self.lines.amount_of(one.numbers[-1]) or 0 for one in ahead if one.numbers]
        line, is_sure = ahead[0], self.support[ahead[0].index] > _SURE
        if not (line.numbers and amounts[0]) or (is_sure and self._is_full(line, model)):
            return False
        starts = [n for n in (0, section) if abs(above[-1] - above[n] - amounts[0]) <= _CENT]
        if not starts:
            return False

        def is_summed_later(first: float) -> bool:
            sums = accumulate(amounts[1:], initial=first)
            return any(abs(a - b) <= _CENT for a, b in zip(sums, amounts[1:], strict=False))

        # A row may well cost as much as those before it. Then a later sum counts both.
        if is_summed_later(2 * amounts[0]):
            return False
        is_like_a_row = self._is_full(line, model) or (is_sure and self._is_set_like(line, model))
        return not is_like_a_row or len(above) - min(starts) > 2 or is_summed_later(amounts[0])

    def _is_a_thin_row(self, ahead: Sequence[Line], model: Line, after_a_sum: bool) -> bool:
        """It has one number, or few of the usual ones. So has a line of tax, or the total,
        but no rows come after those."""
        line, support = ahead[0], max(self.support[one.index] for one in ahead)
        if line is model or self.support[line.index] > _SURE:
            return True
        if after_a_sum or not self.by_numbers or support < 0.3 * self.support[model.index]:
            return False
        return self._is_set_like(line, model)

    def _is_set_like(self, line: Line, model: Line) -> bool:
        is_claimed = any(word in self.claimed for one in line.numbers for word in one.words)
        lefts = ((own.left, other.left) for own in line.texts[:1] for other in model.texts)
        return not is_claimed and any(abs(a - b) <= _INDENT * line.height for a, b in lefts)

    def _add_wrapped_lines(self, rows: list[Row], block: _Block, model: Line) -> None:
        """Between two rows the widest gap parts them. Where none is, text hangs below its numbers,
        unless the first row shows that it stands above them."""
        # In plain text, an entity is one stretch of characters.
        if not (rows and self.lines.document.pages):
            return
        every, first, last = self.lines.all, block.lines[0].index, block.lines[-1].index

        def wrapped(start: int, step: int, end: int) -> list[Line]:
            found = [every[start]]
            for line in (every[n] for n in range(start + step, end + step, step)):
                gap = max(line.top - found[-1].bottom, found[-1].top - line.bottom)
                is_numbered = self.by_numbers and self._ends_like(line, model)
                # A line of many cells is a row within the row, or a heading for such rows.
                is_a_row = len(line.texts) > self.text_columns + 1
                if gap > _WRAP * line.height or is_numbered or is_a_row:
                    break
                found.append(line)
            return found[1:]

        above = wrapped(rows[0].line.index, -1, first) if block.heading else []
        # A heading's own second line is nearer to it than to the first row.
        if above and block.heading:
            span = every[above[-1].index - 1 : rows[0].line.index + 1]
            rows[0].more = above = span[_widest_gap(span, last_wins=False) + 1 : -1]
        for row, following in zip(rows, [*rows[1:], None], strict=True):
            if following is None:
                row.more += wrapped(row.line.index, 1, last)
                continue
            span = every[row.line.index : following.line.index + 1]
            cut = row.line.index + _widest_gap(span, last_wins=not above)
            row.more += wrapped(row.line.index, 1, cut)
            following.more += wrapped(following.line.index, -1, cut + 1)

    def _ends_like(self, line: Line, model: Line) -> bool:
        return any(map(model.numbers[-1].overlaps, line.numbers))


class _Sums:
    """The running sums of the rows' numbers under each of the model row's."""

    def __init__(self, lines: Lines, model: Line) -> None:
        self._lines, self._sums = lines, {one: [0.0] for one in model.numbers}

    def under(self, line: Line, rows: Sequence[Row]) -> list[float]:
        """Under its last number: before each row, and after the last."""
        anchors = (
            one for one in reversed(self._sums) for n in line.numbers[-1:] if n.overlaps(one)
        )
        anchor = next(anchors, None)
        if anchor is None:
            return [0.0] * (len(rows) + 1)
        sums = self._sums[anchor]
        for row in rows[len(sums) - 1 :]:
            own = filter(anchor.overlaps, row.line.numbers)
            sums.append(sums[-1] + sum(self._lines.amount_of(one) or 0 for one in own))
        return sums


def _widest_gap(lines: Sequence[Line], last_wins: bool) -> int:
    """The place of the line above it."""
    gaps = np.diff([(one.top + one.bottom) / 2 for one in lines])
    widest = np.flatnonzero(gaps >= gaps.max() - _SAME_GAP * lines[0].height)
    return int(widest[-1 if last_wins else 0])
