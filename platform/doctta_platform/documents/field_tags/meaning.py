"""The places that mean a date or an amount, however they write it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import product

from doctta_platform.documents.field_tags.page import Cell, Page, Place
from doctta_platform.documents.values import Conventions, Value, conventions_of, readings
from doctta_platform.documents.values.currencies import currency_pattern
from doctta_platform.specs.fields import FieldSettings, FieldType

# All in tokens.
_LONGEST_NUMBER = 12
_LONGEST_DATE = 14
_AROUND_A_NUMBER = sorted(product(range(5), range(7)), key=sum)
"""How many may stand before it and after it: a sign, a currency, a multiplier."""
_AROUND_A_DATE = sorted(product(range(5), range(3)), key=sum)
"""A month's name, or an era."""

_CLOSING_DASH = re.compile(r"[.,/]?[-\u2013\u2014=]+")
_LUNAR_OR_PERSIAN_YEARS = range(1300, 1500)
_NOT_NONZERO = re.compile(r"[^1-9]")
_DIGITS = re.compile(r"\d+")


class Reader:
    """Of one document. Reading is slow, so only runs that have the right digits are read."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._read: dict[tuple[str, FieldType, str | None], tuple[Value, ...]] = {}
        self._tiles: dict[tuple[Place, str | None], list[set[int]]] = {}
        self._numbers = [n for n, token in enumerate(page.tokens) if token.is_number]

    def read(self, place: Sequence[int], kind: FieldType, locale: str | None) -> tuple[Value, ...]:
        key = self._page.text_of(place), kind, locale
        if key not in self._read:
            found = readings(key[0], FieldSettings(type=kind, locale=locale))
            self._read[key] = found[:1] if locale else found
        return self._read[key]

    def is_usual(self, place: Place, kind: FieldType, meaning: Value) -> bool:
        """Whether the document's other dates and amounts allow this reading, with no locale."""
        if len(self.read(place, kind, None)) < 2:
            return True
        return meaning in readings(
            self._page.text_of(place), FieldSettings(type=kind), self._habits
        )

    def amounts(self, meaning: Decimal, locale: str | None) -> Iterator[Place]:
        wanted, tokens = _NOT_NONZERO.sub("", f"{meaning:f}"), self._page.tokens
        openings = (wanted[:count] for count in range(bool(wanted), len(wanted) + 1))
        for first in sorted(n for one in openings for n in self._by_digits.get(one, ())):
            line, digits = self._page.cell_of(first).tokens, ""
            for last in range(first, min(first + _LONGEST_NUMBER, line.stop)):
                if not tokens[last].is_number:
                    continue
                if not wanted.startswith(digits := digits + _NOT_NONZERO.sub("", tokens[last].key)):
                    break
                core = range(first - line.start, last + 1 - line.start)
                runs = self._around(line, core, _AROUND_A_NUMBER) if digits == wanted else ()
                if place := self._surest(runs, meaning, locale):
                    yield self._with_its_currency(self._with_zero_cents(place, locale), locale)
                    break

    def dates(self, meaning: date, locale: str | None) -> list[Place]:
        day, year = meaning.day, meaning.year

        def usual(numbers: Sequence[int]) -> bool:
            compact = len(numbers) == 1 and str(year) in str(numbers[0])
            return compact or (day in numbers and (year in numbers or year % 100 in numbers))

        def of_another_calendar(numbers: Sequence[int]) -> bool:
            return day in numbers or any(one in _LUNAR_OR_PERSIAN_YEARS for one in numbers)

        for cores, fits in (
            (self._in_cells, usual),
            (self._running_on, usual),
            (self._in_cells, of_another_calendar),
        ):
            found = []
            for line, core, numbers in cores():
                runs = self._around(line, core, _AROUND_A_DATE) if fits(numbers) else ()
                place = next((r for r in runs if meaning in self.read(r, "date", locale)), None)
                if place and self._is_one_date(place, line, locale):
                    found.append(self._with_its_ending(place))
            if found:
                return found
        return []

    def dates_in(self, line: Sequence[int], locale: str | None) -> list[set[int]]:
        """From the left, so that `16 May 2025 1 June 2025` has two and no `2025 1 June`."""
        if (key := (tuple(line), locale)) not in self._tiles:
            tiles, free = self._tiles.setdefault(key, []), 0
            for core, _ in self._cores(line):
                if core.start >= free:
                    runs = (r for r in self._around(line, core, _AROUND_A_DATE) if self._bound(r))
                    if place := next((r for r in runs if self.read(r, "date", locale)), None):
                        tiles.append(set(place))
                        free = core.stop
        return self._tiles[key]

    def _surest(self, runs: Iterable[Place], meaning: Decimal, locale: str | None) -> Place | None:
        """The first that has the meaning; but `(120.00)` before `120.00)`, of doubtful sign."""
        doubtful: Place = ()
        for run in runs:
            if meaning in (read := self.read(run, "amount", locale)):
                if meaning >= 0 or -meaning not in read:
                    return run
                doubtful = doubtful or run
        return doubtful or None

    def _is_one_date(self, place: Place, line: Sequence[int], locale: str | None) -> bool:
        cells = {self._page.tokens[index].cell for index in place}
        if len(cells) > 1 and not any(self._page.tokens[n].text.isalpha() for n in place):
            return False
        return sum(not tile.isdisjoint(place) for tile in self.dates_in(line, locale)) < 2

    def _bound(self, place: Place) -> bool:
        """By a month's name or by separators, and not just numbers in a row."""
        return len(place) == 1 or not all(self._page.tokens[index].is_number for index in place)

    @cached_property
    def _habits(self) -> Conventions:
        return conventions_of(self._page.document)

    @cached_property
    def _by_digits(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index in self._numbers:
            found.setdefault(_NOT_NONZERO.sub("", self._page.tokens[index].key), []).append(index)
        return found

    @cached_property
    def _cores_of_cells(self) -> list[tuple[Sequence[int], range, list[int]]]:
        lines = (cell.tokens for cell in self._page.cells)
        return [(line, *core) for line in lines for core in self._cores(line)]

    def _in_cells(self) -> Iterable[tuple[Sequence[int], range, list[int]]]:
        return self._cores_of_cells

    def _running_on(self) -> Iterator[tuple[Sequence[int], range, list[int]]]:
        """A date in words may have wide spaces, as on a typed form, or wrap as prose does."""
        page = self._page
        for cell in page.cells:
            wrapped = [page.cells[index] for index in cell.below[:1] if cell.right is None]
            lines = [[cell, under] for under in wrapped] + [list(self._close_cells(cell))]
            for cells in (one for one in lines if len(one) > 1):
                line = [index for one in cells for index in one.tokens]
                yield from ((line, *core) for core in self._cores(line))

    def _close_cells(self, cell: Cell | None) -> Iterator[Cell]:
        for _ in range(_LONGEST_DATE // 2):
            if cell is None:
                return
            yield cell
            cell = self._page.close_on_the_right(cell)

    def _cores(self, line: Sequence[int]) -> Iterator[tuple[range, list[int]]]:
        """Each stretch of the line from a number to a number that has a date's two or three."""
        tokens = self._page.tokens
        groups = [
            (at, _DIGITS.findall(tokens[index].key))
            for at, index in enumerate(line)
            if tokens[index].is_number and len(tokens[index].key) <= 10
        ]
        for number, (first, _) in enumerate(groups):
            digits: list[str] = []
            for last, more in groups[number : number + 3]:
                if len(digits := digits + more) > 3 or last - first >= _LONGEST_DATE:
                    break
                if len(digits) > 1 or len(digits[0]) == 8:
                    yield range(first, last + 1), list(map(int, digits))

    def _around(
        self, line: Sequence[int], core: range, margins: Iterable[tuple[int, int]]
    ) -> Iterator[Place]:
        """The core with more and more of what stands around it, but no other number."""
        tokens, room = self._page.tokens, []
        for side in (reversed(line[max(core.start - 8, 0) : core.start]), line[core.stop :][:8]):
            free = [tokens[index].is_number for index in side]
            room.append([*free, True].index(True))
        for before, after in margins:
            if before <= room[0] and after <= room[1]:
                yield tuple(line[core.start - before : core.stop + after])

    def _with_zero_cents(self, place: Place, locale: str | None) -> Place:
        """Plain text has 12.00 as three words."""
        run = self._page.glued_run(place[-1])
        longer = (*place, *range(place[-1] + 1, run.stop)[:2])
        has_number = len(longer) > len(place) and self._page.tokens[longer[-1]].is_number
        same = set(self.read(longer, "amount", locale)) & set(self.read(place, "amount", locale))
        return longer if has_number and same else place

    def _with_its_currency(self, place: Place, locale: str | None) -> Place:
        """If that is in the same word: `Total:$12.00` gives `$12.00`."""
        page, tokens = self._page, self._page.tokens
        before = [n for n in page.glued_run(place[0]) if n < place[0]][-4:]
        after = [n for n in page.glued_run(place[-1]) if n > place[-1]][:4]
        before = [n for n in before if tokens[n].word == tokens[place[0]].word]
        after = [n for n in after if tokens[n].word == tokens[place[-1]].word]
        meanings = set(self.read(place, "amount", locale))

        def belongs(part: Sequence[int], whole: Place) -> bool:
            rest = currency_pattern().sub("", page.text_of(part), count=1)
            is_closing = part[0] > place[0] and _CLOSING_DASH.fullmatch(rest)
            fits = (
                rest in ("", "+") or is_closing or (rest == "." and part[0] < place[0] and part[1:])
            )
            return bool(fits and meanings & set(self.read(whole, "amount", locale)))

        heads = (before[start:] for start in range(len(before)))
        place = next(((*one, *place) for one in heads if belongs(one, (*one, *place))), place)
        tails = (after[:stop] for stop in range(len(after), 0, -1))
        return next(((*place, *one) for one in tails if belongs(one, (*place, *one))), place)

    def _with_its_ending(self, place: Place) -> Place:
        """The 日 of 15日, or the th of 15th."""
        tokens, after = self._page.tokens, place[-1] + 1
        if after in self._page.glued_run(place[-1]) and tokens[place[-1]].is_number:
            ending = tokens[after].text
            if ending.isalpha() and (ending in ("st", "nd", "rd", "th") or not ending.isascii()):
                return (*place, after) if len(ending) <= 2 else place
        return place
