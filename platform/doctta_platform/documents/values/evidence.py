"""A document's conventions, from its own dates and amounts, or else from where it is from."""

import re
from collections import Counter
from dataclasses import replace
from datetime import date

from doctta_platform.documents.document import Document
from doctta_platform.documents.values.calendars import gregorian
from doctta_platform.documents.values.conventions import Conventions
from doctta_platform.documents.values.currencies import named_by, signs_in, told_apart, used_in
from doctta_platform.documents.values.dates import read_date
from doctta_platform.documents.values.languages import languages_of
from doctta_platform.documents.values.locales import (
    date_order,
    decimal_mark,
    home_territories,
    language_of,
    locale_in,
    territory_of,
)
from doctta_platform.documents.values.spelling import plain
from doctta_platform.documents.values.territories import territories_in

# Not a part of a longer code. A hyphen may join two dates, as in 01.03.2024-31.03.2024.
_YEAR_LAST = re.compile(
    r"(?<![\d./])(\d\d?)([./-])(\d\d?)\2((?:19|20|25)\d\d|\d\d)(?!\d|\2\d|[.,]\d)"
)
_IN_A_CODE = re.compile(r"\w-$")
_YEAR_FIRST = re.compile(r"(?<![\d./-])(?:19|20)\d\d([./-])\d\d?\1\d\d?(?!\d|\1\d)")
_IN_WORDS = re.compile(
    r"\b(?:\d\d?\w{0,2}\.?[ -](?:de )?[^\W\d]{3,12}\.?,?[ -](?:de )?"
    r"|[^\W\d]{3,12}\.? \d\d?\w{0,2},? )"
    r"(?:19|20)\d\d\b"
)
_CENTS = re.compile(r"(?<![\d.,:/])\d{1,9}(?:[.,']\d{2,3}){0,5}([.,])\d\d(?![\d:/]|[.,]\d|\.)")
_MILLIONS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}\1\d{3}(?![.,]?\d)")
_NOT_AMERICAN = re.compile(
    r"\b(?:GST|VAT|IVA|tax invoice|pty|cheques?)\b"
    r"|\b\d\d?(?:st|nd|rd|th)? "
    r"(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6} 20\d\d\b",
    re.IGNORECASE,
)
# OCR takes some commas for points.
_CLEAR_MAJORITY = 0.8


def conventions_of(document: Document) -> Conventions:
    """Takes time in proportion to the document's length, so keep what it returns."""
    text = plain(document.text or " ".join(document.words))
    territories = territories_in(text)
    signs = signs_in(text, territories)
    known = Conventions(
        languages=languages_of(text), territories=territories, currencies=named_by(signs)
    )
    used = {told_apart(sign, None, known) for sign in signs}
    known = replace(known, currency=next(iter(used)) if len(used) == 1 else None)

    votes = _decimal_marks(text)
    clear = {mark for mark, count in votes.items() if count >= _CLEAR_MAJORITY * votes.total()}
    marks = clear or set(votes)
    locales = _locales(known, used - {None})
    if "$" in signs and None in used and _is_american(text, known, marks):
        locales.add("en_US")
    orders = {order for locale in locales for order in _orders_in(locale)}
    if marks == {","}:
        orders.add("dmy")  # Wherever the month comes first, the mark is a point.

    if votes.total() < 2:
        # One number may be a time of day or a version, and does not outweigh the country.
        usual = set(map(decimal_mark, locales))
        marks = marks if marks & usual else marks | usual

    sure = _sure_dates(text, known)
    proven, years = _proven_orders(text, sure)
    return replace(
        known,
        orders=frozenset(proven or orders),
        orders_proven=bool(proven),
        years=frozenset(years | {one.year for one in sure}),
        year_first_with=frozenset(_YEAR_FIRST.findall(text)),
        decimal_marks=frozenset(marks),
        locales=tuple(sorted(locales)),
    )


def _locales(known: Conventions, currencies: set[str | None]) -> set[str]:
    """A language and a country that go together are one locale. English alone says nothing."""
    languages = [language_of(one) for one in known.languages] or ["en"]
    homes = {one for code in currencies if code and code != "EUR" for one in home_territories(code)}
    locales: set[str] = set()
    for territory in known.territories | homes:
        spoken = {locale_in(territory, language) for language in languages} - {None}
        locales.update(filter(None, spoken or [locale_in(territory)]))
    placed = set(map(language_of, locales))
    unplaced = {one for one in known.languages if language_of(one) not in placed | {"en"}}
    # Of the languages that share a word such as Datum, those that go with the currency.
    locales |= {one for one in unplaced if currencies & used_in([territory_of(one)])} or unplaced
    if "es" in locales and "EUR" not in currencies:
        locales.add("es_MX")  # Half of those who write Spanish use a decimal point.
    if "EUR" in currencies and locales <= {"en_US"}:
        # The euro's countries put the day first, and these two show both their decimal marks.
        locales |= {"de_DE", "en_IE"}
    return locales


def _is_american(text: str, known: Conventions, marks: set[str]) -> bool:
    """Of a bare $. Other English-speaking countries name their tax, and write 6 May 2025."""
    return known.languages == ("en",) and marks != {","} and not _NOT_AMERICAN.search(text)


def _orders_in(locale: str) -> set[str]:
    """Of a date that ends in its year. Where that is unusual, people follow either habit."""
    if (short := date_order(locale)) in ("dmy", "mdy"):
        return {short}
    european = date_order(locale, "long") == "dmy" or decimal_mark(locale) == ","
    return {"dmy"} if european and territory_of(locale) != "CA" else {"dmy", "mdy"}


def _decimal_marks(text: str) -> Counter[str]:
    votes = Counter(_CENTS.findall(text))
    votes.update("," if mark == "." else "." for mark in _MILLIONS.findall(text))
    return votes


def _sure_dates(text: str, known: Conventions) -> set[date]:
    written = {found[0] for pattern in (_IN_WORDS, _YEAR_FIRST) for found in pattern.finditer(text)}
    read = (read_date(one, None, known) for one in written)
    return {day for one in read if not one.doubt and isinstance(day := one.values[0], date)}


def _proven_orders(text: str, sure: set[date]) -> tuple[set[str], set[int]]:
    """By a date that can be read only one way, or that is also written in words. And the years."""
    orders, years = set[str](), set[int]()
    for found in _YEAR_LAST.finditer(text):
        first, separator, second, year = found.groups()
        before = text[max(found.start() - 2, 0) : found.start()]
        # A sort code, a telephone number or a version looks like a date with a short year.
        like_a_code = len(year) == 2 and (separator == "-" or (separator == "." and len(first) < 2))
        if like_a_code or (separator == "-" and _IN_A_CODE.search(before)):
            continue
        real = {
            order: day
            for order, month, in_month in (("dmy", second, first), ("mdy", first, second))
            if (day := gregorian(year, int(month), int(in_month), "gregorian"))
        }
        if real and len(year) == 4:
            years.add(int(year))
        if len(real) == 1:
            orders.update(real)
        elif len(twins := [order for order, day in real.items() if day in sure]) == 1:
            orders.update(twins)
    return orders, years
