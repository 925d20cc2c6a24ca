"""What a date or an amount means, however it is written."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache

from babel.dates import get_date_format, get_month_names
from babel.numbers import get_decimal_symbol

from doctta_platform.specs.fields import FieldSettings

Value = str | date | Decimal

_LONGEST_VALUE = 100
_NUMBER = re.compile(r"\d+(?:(?:[.,]|[ '\u2019](?=\d{3}(?!\d)))\d+)*|(?<![\w.,])[.,]\d+")
_GROUPED = re.compile(r"\d+|[1-9]\d{0,2}(?:(\D)\d{2,3}(?=\1))*\D\d{3}")
_MINUS = "-\u2212\u2013"
# Next to the number or its currency, and not a dash between a name and its value.
_MINUS_BEFORE = re.compile(rf"[{_MINUS}]$|(^[{_MINUS}] ?|\s[{_MINUS}])(\S{{1,4}} ?)?$")
# "12,-" is a round amount, and "12-" a credit.
_MINUS_AFTER = re.compile(rf"[{_MINUS}]( ?\S{{1,3}})?")
_MULTIPLIER = re.compile(
    r"(k|m|mn|bn|tsd|mio|mrd|thousand|lakh|crore|[mb]illi\w+)\b", re.IGNORECASE
)
_TIME_OF_DAY = re.compile(r"T?(?<!\d)\d\d?:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")
_DATE_PART = re.compile(r"\d+|[^\W\d_]+")
# Without a locale, the months are looked up in these languages.
_COMMON_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")


def normalise(text: str, field: FieldSettings) -> Value | None:
    """None if the text is not of the field's type, or if only a locale could say what it means."""
    found = readings(text, field)
    return found[0] if len(found) == 1 or (found and field.locale) else None


def readings(text: str, field: FieldSettings) -> tuple[Value, ...]:
    """All that the text can mean, with the locale's reading first."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if field.type == "text":
        return (text,)
    if len(text) > _LONGEST_VALUE:
        return ()
    read = _amounts if field.type == "amount" else _dates
    return tuple(dict.fromkeys(read(text, field.locale)))


def as_json(value: Value | None) -> str | float | None:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def _amounts(text: str, locale: str | None) -> list[Value]:
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) != 1:
        return []
    (number,) = numbers
    before, after = text[: number.start()].strip(), text[number.end() :].strip()
    if _MULTIPLIER.match(after):
        return []
    signed = _MINUS_BEFORE.search(text[: number.start()]) or _MINUS_AFTER.fullmatch(after)
    negative = bool(signed) or ("(" in before and ")" in after)
    marks = ",." if locale and get_decimal_symbol(locale) == "," else ".,"
    found: list[Value] = []
    for mark in marks:
        whole, _, fraction = number[0].partition(mark)
        if _GROUPED.fullmatch(whole or "0") and (fraction or "0").isdecimal():
            digits = "".join(filter(str.isdecimal, whole))
            found.append(Decimal(f"{'-' * negative}0{digits}.{fraction}0"))
    return found


def _dates(text: str, locale: str | None) -> list[Value]:
    parts = _DATE_PART.findall(_TIME_OF_DAY.sub(" ", text).casefold())
    numbers = [part for part in parts if part.isdecimal()]
    # The last: in "mar. 5 nov. 2024" the first is a Tuesday.
    month = next(filter(None, map(_months(locale).get, reversed(parts))), None)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if month and len(numbers) == 2:
        numbers, orders = [str(month), *numbers], ["myd" if len(numbers[0]) == 4 else "mdy"]
    elif len(numbers) != 3:
        return []
    elif len(numbers[0]) == 4:
        orders = ["ymd"]
    else:
        orders = [*([_order_in(locale)] if locale else []), "dmy", "mdy"]
    found: list[Value] = []
    for order in orders:
        year, in_month, day = (numbers[order.index(letter)] for letter in "ymd")
        if len(year) in (2, 4) and len(day) <= 2 and len(in_month) <= 2:
            # As in POSIX, 69 is 1969 and 68 is 2068.
            century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
            with suppress(ValueError):
                found.append(date(century + int(year), int(in_month), int(day)))
    return found


@cache
def _order_in(locale: str) -> str:
    pattern = get_date_format("short", locale).pattern.lower()
    return "".join(sorted("ymd", key=pattern.find))


@cache
def _months(locale: str | None) -> dict[str, int]:
    names = {"sept": 9}
    for language in reversed((locale, "en") if locale else _COMMON_LANGUAGES):
        for width in ("abbreviated", "wide"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    words = _DATE_PART.findall(name.casefold())
                    # Where a month is a number and a word, as in Japanese, the number says it.
                    if not any(word.isdecimal() for word in words):
                        names[words[-1]] = number
    return names
