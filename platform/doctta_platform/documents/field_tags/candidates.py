"""Every place where a value may stand, and how well the text there fits it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from rapidfuzz.distance import Indel

from doctta_platform.documents.field_tags.meaning import Reader
from doctta_platform.documents.field_tags.page import Page, Place
from doctta_platform.documents.field_tags.sheet import meanings_of, rounded_number, whole_number
from doctta_platform.documents.field_tags.spelling import Spelling
from doctta_platform.specs.fields import FieldSettings, FieldType

# What each flaw takes off a place's score. See evidence.py for the scale.
_SLIGHT = 0.12
_GLUED = 0.2
_PART_OF_A_NUMBER = 0.4
_OTHER_FORM = 0.4
_MISREAD = 2.0
"""Times the share of characters that differ."""

_NEARLY = 0.7
_FRACTION = re.compile(r"\d[.,]\d+")
_IN_A_NUMBER = re.compile(r"\d+[.,'\u2019]\d+")
_TIME_OF_DAY = re.compile(r"\d\d?(:\d\d){1,2}")
_CODE = re.compile(r"\w+([-/]\w+){2,}|\d+[-/]\d+")
_NO_DIGITS = re.compile(r"\D")
_LONGEST_CODE = 8


@dataclass(frozen=True)
class Found:
    flaws: dict[Place, float]
    """Each candidate's, from 0 for none."""
    near: list[Place]
    """Not the value, unless OCR misread it."""
    may_differ: bool
    """The cell reads two ways or has lost digits, so its places may hold different values."""


class Finder:
    def __init__(self, page: Page) -> None:
        self._page, self._reader = page, Reader(page)

    def find(self, value: str, field: FieldSettings) -> Found:
        flaws: dict[Place, float] = {}
        near: list[Place] = []
        meanings = meanings_of(value, field)
        found = list(self._by_meaning(value, field))
        other_day = self._with_day_and_month_swapped([one for one, _ in found], value, field)
        found += [*((place, 0.0) for place in other_day), *self._by_lost_digits(value)]
        if field.type == "text" or not meanings:
            spelling = Spelling(value)
            exact = [(place, 0.0) for place in spelling.exact(self._page)]
            found += exact
            # Beside the value as it is written, one like it may be another. In a table it is
            # the next row's, misread.
            settled = not field.repeated and any(
                self._flaw_of_its_edges(place, field) == 0 for place, _ in exact
            )
            for place, likeness in spelling.near(self._page):
                if not settled and spelling.is_misread_as(self._page, place, likeness):
                    found.append((place, _MISREAD * (1 - likeness)))
                elif likeness >= _NEARLY or not found:
                    near.append(place)
        taken: set[int] = set()
        # Of places that overlap, the best; then the longest, which has its currency or its sign.
        for place, flaw in sorted(found, key=lambda pair: (pair[1], -len(pair[0]), pair[0])):
            more = self._flaw_of_its_edges(place, field) if taken.isdisjoint(place) else None
            if more is not None:
                flaws[place] = flaw + more
                taken.update(place)
        if meanings and not flaws:
            near += self._nearly_the_number(value, meanings[0][1])
        may_differ = bool(other_day) or rounded_number(value) is not None
        return Found(flaws, [place for place in near if taken.isdisjoint(place)], may_differ)

    def all_of(self, kind: FieldType, locale: str | None) -> Iterator[Place]:
        """The page's dates, or its numbers."""
        page = self._page
        if kind == "amount":
            yield from ((index,) for index, token in enumerate(page.tokens) if token.is_number)
        elif kind == "date":
            tiles = (self._reader.dates_in(cell.tokens, locale) for cell in page.cells)
            yield from (tuple(sorted(tile)) for of_cell in tiles for tile in of_cell)

    def _by_meaning(self, value: str, field: FieldSettings) -> Iterator[tuple[Place, float]]:
        reader, locale = self._reader, field.locale
        for kind, meaning in meanings_of(value, field):
            if isinstance(meaning, date):
                places = reader.dates(meaning, locale)
            else:
                places = list(reader.amounts(Decimal(meaning), locale))
            if field.type == "amount" and _FRACTION.search(value):
                places = [place for place in places if not self._is_in_a_code(place)]
            for place in places:
                flaw = _OTHER_FORM * (not locale and not reader.is_usual(place, kind, meaning))
                if kind == "amount":
                    flaw += self._flaw_of_its_form(place, value, field)
                elif field.type == "text" and value.isdecimal():
                    flaw += _OTHER_FORM
                yield place, flaw
            # The later meanings are only for want of the first.
            if places:
                return

    def _with_day_and_month_swapped(
        self, places: list[Place], value: str, field: FieldSettings
    ) -> list[Place]:
        """The cell 03/04/2025 does not say which of 4 March and 3 April it is, if both are here."""
        days = [one for _, one in meanings_of(value, field) if isinstance(one, date)]
        if (
            not places
            or len(days) < 2
            or (days[0].day, days[0].month) != (days[1].month, days[1].day)
        ):
            return []
        others = self._reader.dates(days[1], field.locale)
        return others if set(others).isdisjoint(places) else []

    def _is_in_a_code(self, place: Place) -> bool:
        """The 100 of RE-2025-100 is not 100.00."""
        page = self._page
        if not page.text_of(place).isdecimal():
            return False
        word = page.text_of(page.glued_run(place[0]))
        return bool(_CODE.fullmatch(word.rpartition(":")[2]))

    def _flaw_of_its_form(self, place: Place, value: str, field: FieldSettings) -> float:
        text = self._page.text_of(place)
        has_fraction, padded = bool(_FRACTION.search(text)), bool(re.match(r"0\d", text))
        if field.type == "text" and value.isdecimal():
            # Customer 318 is sooner 000318 than the 318.00 of a total.
            return _OTHER_FORM * (not text.isdecimal())
        # 19.00 is sooner the 19.00 than the 19 of a quantity.
        wants_fraction = bool(_FRACTION.search(value))
        return _OTHER_FORM * padded + _SLIGHT * (wants_fraction and not has_fraction)

    def _by_lost_digits(self, value: str) -> Iterator[tuple[Place, float]]:
        """A long number that a spreadsheet rounded, perhaps printed in groups."""
        page, rounded = self._page, rounded_number(value)
        if not rounded or rounded.step <= 1:
            return
        for first in (index for index, token in enumerate(page.tokens) if token.is_number):
            digits = ""
            for last in range(first, page.cell_of(first).tokens.stop)[: 2 * _LONGEST_CODE]:
                token = page.tokens[last]
                if not (token.key.isdecimal() or token.text == "-"):
                    break
                if token.key and rounded.fits(Decimal(digits := digits + token.key)):
                    yield tuple(range(first, last + 1)), 0.0

    def _flaw_of_its_edges(self, place: Place, field: FieldSettings) -> float | None:
        """None if it is only a piece of a number, a date or a time of day."""
        page, reader, tokens = self._page, self._reader, self._page.tokens
        first, last = place[0], place[-1]
        before = range(page.glued_run(first).start, first)
        after = range(last + 1, page.glued_run(last).stop)
        flaw = _GLUED * any(tokens[index].key for index in (*before, *after))
        edges = [*before[-2:], first], [last, *after[:2]]
        if any(len(edge) == 3 and _IN_A_NUMBER.fullmatch(page.text_of(edge)) for edge in edges):
            return None
        if not any(tokens[index].is_number for index in place):
            return flaw
        whole = (*before, *place, *after)
        if whole != place and _TIME_OF_DAY.fullmatch(page.text_of(whole)):
            return None
        line = page.cell_of(first).tokens
        if any(set(place) < tile for tile in reader.dates_in(line, field.locale)):
            return flaw + _PART_OF_A_NUMBER if reader.read(place, "date", field.locale) else None
        if field.type == "date" or not (own := set(reader.read(place, "amount", field.locale))):
            return flaw

        def means_another(longer: Place) -> bool:
            other = reader.read(longer, "amount", field.locale)
            return bool(other) and own.isdisjoint(other)

        if field.type == "amount" and means_another(whole):
            return None
        # The 206,35 of 10 206,35, or the 84.20 of 84.20 CR.
        beside = [(*page.glued_run(whole[0] - 1), *whole)] if whole[0] - 1 in line else []
        beside += [(*whole, *page.glued_run(whole[-1] + 1))] if whole[-1] + 1 in line else []
        is_a_share = last + 1 in line and tokens[last + 1].text == "%"
        return flaw + _PART_OF_A_NUMBER * any(map(means_another, beside)) + _GLUED * is_a_share

    def _nearly_the_number(self, value: str, meaning: object) -> Iterator[Place]:
        """Words with most of its digits: misread, or with another sign or decimal mark."""
        if isinstance(meaning, date):
            patterns = ("%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%m%y", "%m%d%y")
            spellings = [meaning.strftime(pattern) for pattern in patterns]
        else:
            spellings = [whole_number(value) or f"{meaning:f}", f"{meaning:.2f}"]
        spellings = [_NO_DIGITS.sub("", one) for one in spellings]
        for digits, run in self._numbers:
            if any(Indel.normalized_similarity(digits, one) > _NEARLY for one in spellings):
                yield run

    @cached_property
    def _numbers(self) -> list[tuple[str, Place]]:
        """The digits of each word that has any, and of each cell that has several such words."""
        page, found = self._page, []
        for cell in page.cells:
            runs = {page.glued_run(n) for n in cell.tokens if page.tokens[n].is_number}
            for run in [*sorted(runs, key=min), cell.tokens][: len(runs) + (len(runs) > 1)]:
                digits = _NO_DIGITS.sub("", "".join(page.tokens[index].key for index in run))
                found.append((digits, tuple(run)))
        return found
