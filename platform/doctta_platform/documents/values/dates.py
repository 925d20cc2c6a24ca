"""A date's day, month and year."""

import re
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from doctta_platform.documents.values.calendars import (
    Calendar,
    calendar_of,
    gregorian,
    other_month,
    without_eras,
)
from doctta_platform.documents.values.conventions import Conventions
from doctta_platform.documents.values.locales import (
    date_order,
    date_pattern,
    language_of,
    territory_of,
)
from doctta_platform.documents.values.meanings import Meanings
from doctta_platform.documents.values.months import months_in
from doctta_platform.documents.values.spelling import WORD, folded

_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)t)?(?<!\d)\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?|h\d\d\b|\.\d\d(?= ?(?:uhr|[ap]m)\b))"
    r"(?: ?[ap]\.?m\b\.?)?(?:z\b| ?[+-]\d\d:?\d\d(?![\d./-])| ?(?:gmt|utc)[+-][\d:]+)?"
    r"|\d\d? ?[時时시](?: ?\d\d? ?[分분])?(?: ?\d\d? ?[秒초])?"
)
_NUMBER = re.compile(r"(\d+)")
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_YEAR_UNIT = re.compile("[年년]")
_MONTH_UNIT = re.compile("[月월]")
_WORD_FOR_MONTH = re.compile(r"\W*(?:thang|thg)\W*")
_THAI = re.compile("[\u0e01-\u0e5b]")

_NOT_A_DATE = Meanings((), "not a date")
_OTHER_CALENDAR = Meanings((), "nothing says which calendar its year is of")


class _Parts(NamedTuple):
    order: str
    year: str
    month: int
    day: str


def read_date(text: str, locale: str | None, conventions: Conventions) -> Meanings:
    text, calendar = without_eras(_TIME_OF_DAY.sub(" ", folded(text)))
    pieces = _NUMBER.split(text)
    numbers, gaps = pieces[1::2], pieces[::2]
    locales = (locale,) if locale else conventions.locales
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        return _without_separators(digits, locale, conventions)
    if len(numbers) not in (2, 3) or max(map(len, numbers)) > 4:
        return _NOT_A_DATE
    places = {place for one in locales for place in (language_of(one), territory_of(one))}
    if _THAI.search(text):
        places.add("th")

    if len(numbers) == 2:
        if other := other_month(WORD.findall(gaps[1])):
            calendar, day_first = other[0], len(numbers[0]) <= 2
            parts = [_Parts("", numbers[day_first], other[1], numbers[not day_first])]
        else:
            parts = _with_month_name(numbers, gaps, (locale,) if locale else conventions.languages)
        found = _dates(parts, calendar, places)
        if isinstance(found, Meanings):
            return found
        dates = tuple(dict.fromkeys(day for _, day in found))
        return Meanings(dates, "its month's name has two meanings" if len(dates) > 1 else None)

    if _YEAR_UNIT.search(gaps[1]) and _MONTH_UNIT.search(gaps[2]):
        orders = ["ymd"]
        if len(numbers[0]) == 3:
            places.add("TW")
    elif _WORD_FOR_MONTH.fullmatch(gaps[1]):
        orders = ["dmy"]
    elif not _are_one_date(numbers, gaps):
        return _NOT_A_DATE
    elif len(numbers[0]) > 2:
        orders = ["ydm", "ymd"] if locale and date_order(locale) == "ydm" else ["ymd"]
    else:
        orders = ["dmy", *["mdy"] * (calendar in (None, "gregorian"))]
        orders += ["ymd"] * (len(numbers[2]) <= 2)
    found = _dates((_in_order(numbers, order) for order in orders), calendar, places)
    if isinstance(found, Meanings):
        return found
    if len(orders) == 1 or len(numbers[0]) > 2:
        return Meanings(tuple(dict.fromkeys(day for _, day in found)))
    return _choose(dict(found), gaps[1].strip(), len(numbers[2]) <= 2, locale, conventions)


def _in_order(numbers: list[str], order: str) -> _Parts:
    year, month, day = (numbers[order.index(letter)] for letter in "ymd")
    return _Parts(order, year, int(month) if len(month) <= 2 else 0, day)


def _dates(
    readings: Iterable[_Parts], named: Calendar | None, places: set[str]
) -> list[tuple[str, date]] | Meanings:
    """Each real day with its order, or why there is none."""
    found, failure = [], _NOT_A_DATE
    for order, year, month, day in readings:
        if len(year) < 2 or len(day) > 2 or not (1 <= month <= 12 and 1 <= int(day) <= 31):
            continue
        if not (calendar := calendar_of(year, named, places)):
            failure = _OTHER_CALENDAR
        elif real := gregorian(year, month, int(day), calendar):
            found.append((order, real))
    return found or failure


def _are_one_date(numbers: list[str], gaps: list[str]) -> bool:
    """And not numbers that happen to follow each other, as in "12.05 24" or "May 5 10 2024"."""
    first, second = gaps[1].strip(), gaps[2].strip()
    if WORD.search(first + second):
        return False
    if not first and not second:
        return not months_in(WORD.findall(gaps[0])[-1:], (), anywhere=False)
    return bool(first and second) or 4 in map(len, numbers)


def _without_separators(digits: str, locale: str | None, conventions: Conventions) -> Meanings:
    """20240315, or else 15032024."""
    for year, spaced in (
        (digits[:4], f"{digits[:4]} {digits[4:6]} {digits[6:]}"),
        (digits[4:], f"{digits[:2]} {digits[2:4]} {digits[4:]}"),
    ):
        found = read_date(spaced, locale, conventions)
        if found.values and year.startswith(("19", "20", "25", "9999")):
            return found
    return _NOT_A_DATE


def _with_month_name(
    numbers: list[str], gaps: list[str], languages: tuple[str, ...]
) -> list[_Parts]:
    """The name's place says which word it is: in "mar. 5 nov. 2024" the first is a Tuesday."""
    year_first = len(numbers[0]) > 2
    year, day = numbers if year_first else reversed(numbers)
    if len(day) > 2 or len(year) < 2 or not 1 <= int(day) <= 31:
        return []
    before, between, after = map(WORD.findall, gaps)
    anywhere = len(year) == 4 and year.startswith(("19", "20", "25"))
    if len(between) == 1 and between[0] in _ROMAN and anywhere:
        return [_Parts("", year, _ROMAN.index(between[0]) + 1, day)]
    months = months_in(between, languages, anywhere=anywhere)
    if not months and year_first:
        # Few languages put the month last. In the others these are the ends of two dates.
        last = months_in(after[:2], languages, anywhere=anywhere)
        months = {one for one in last if between or date_order(one.language, "long") == "ydm"}
    elif not months and not (len(year) == 2 and gaps[1].strip() == "-" and gaps[0].endswith(" ")):
        # That was a range, as in "March 15-16".
        words = [word for word in before if word != "the"]
        months = months_in(words[-1:], languages, anywhere=anywhere)
        months = months or months_in(words[-2:], languages, anywhere=False)
    return [_Parts("", year, number, day) for number in sorted({one.number for one in months})]


def _choose(
    dates: dict[str, date],
    separator: str,
    short_year: bool,
    locale: str | None,
    conventions: Conventions,
) -> Meanings:
    """Among the orders in which three numbers are a real day."""
    locales = (locale,) if locale else conventions.locales
    # Whether the year comes first, for each locale that the date may be of.
    year_first = {_year_comes_first(one, separator) for one in locales} or {False}
    if not locale and separator in conventions.year_first_with:
        year_first.add(True)
    by_year = dates.pop("ymd", None) if short_year else None

    doubt = None
    if locale:
        usual = date_order(locale)
        first = usual if usual in dates else "dmy"
        orders = sorted(dates, key=lambda order: order != first)
    else:
        allowed = conventions.orders
        # No country puts the month first with dots, so they settle a conflict between countries.
        if separator == "." and "dmy" in allowed and not conventions.orders_proven:
            allowed = frozenset(["dmy"])
        elif separator == "." and allowed == {"mdy"} and not conventions.orders_proven:
            # Sooner a European who bills in dollars than an American.
            allowed = frozenset(["dmy", "mdy"])
        orders = [order for order in dates if order in allowed] or list(dates)
        if len({dates[order] for order in orders}) > 1:
            doubt = (
                "the document's evidence on the order of day and month conflicts"
                if allowed
                else "nothing says whether the day or the month comes first"
            )
    by_day = tuple(dict.fromkeys(dates[order] for order in orders))

    if by_year is None or year_first == {False}:
        return Meanings(by_day, doubt) if by_day else _NOT_A_DATE
    every = tuple(dict.fromkeys((by_year, *by_day)))
    if year_first == {True} or len(every) == 1:
        return Meanings(every if locale else (by_year,))
    if len(known := tuple(one for one in every if one.year in conventions.years)) == 1:
        return Meanings(known)
    return Meanings(
        tuple(dict.fromkeys((*by_day, by_year))),
        "nothing says whether the year comes first or last",
    )


def _year_comes_first(locale: str, separator: str) -> bool | None:
    """Of two digits. None where people do both.

    In Sweden, South Africa and Canada the standard puts a full year first, but in words the year
    is last, and so it is in what people shorten.
    """
    if not date_order(locale).startswith("y"):
        return False
    if date_order(locale, "long").startswith("y") or "yy" in date_pattern(locale):
        return True
    if "-" not in date_pattern(locale) or (separator == "/" and territory_of(locale) != "CA"):
        return False
    return True if separator == "-" else None
