"""What a CSV's cell stands for, after whatever a spreadsheet or a program did to it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import zip_longest

from doctta_platform.documents.values import Value, readings
from doctta_platform.documents.values.spelling import SPREADSHEET_ERROR
from doctta_platform.specs.fields import FieldSettings, FieldType

BETWEEN_VALUES = "|"
_IN_A_CELL = "¦"

# A leading zero makes a number a code.
_BARE_AMOUNT = re.compile(r"[^\w+]{0,2}(?!0\d)\d[\d.,'\u2019 ]*\W{0,2}")
_BARE_DATE = re.compile(r"[\d\W]*([^\W\d]+[\d\W]+)?")
_EXPONENT = re.compile(r"-?\d([.,]\d+)?([eE][+-]\d\d?|E\d\d)")
# No amount is printed with so many decimals: a program worked it out.
_UNROUNDED = re.compile(r"-?\d+[.,]\d{5,}")
_DAY_NUMBER = re.compile(r"([2-5]\d{4})([.,]0+)?")
_DAY_AND_TIME = re.compile(r"([2-5]\d{4})([.,]\d+)?")
# 05032024 without its zero, or 20240305 as a float.
_DATE_AS_A_NUMBER = re.compile(r"(\d{7,8})([.,]0+)?")
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)T\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?")
_WHOLE_NUMBER = re.compile(r"(\d+)([.,]0)?")
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
_SPREADSHEET_DIGITS = 15


@dataclass(frozen=True)
class Rounded:
    """A long number of which a spreadsheet kept only the first digits."""

    number: Decimal
    step: Decimal

    def fits(self, other: Decimal) -> bool:
        """It is rounded for show, and cut off past 15 digits."""
        cut_off = self.number / self.step >= 10 ** (_SPREADSHEET_DIGITS - 1)
        return -self.step / 2 <= other - self.number < self.step / (1 if cut_off else 2)


def values_in(cell: str) -> list[str]:
    values = map(str.strip, cell.split(BETWEEN_VALUES))
    return [one for one in values if one and not SPREADSHEET_ERROR.fullmatch(one)]


def joined_cells(cells: Iterable[str]) -> str:
    """A table's column as one of a document's `fields`. Empty and equal cells keep their places."""
    return BETWEEN_VALUES.join(cell.replace(BETWEEN_VALUES, _IN_A_CELL) for cell in cells)


def rows_in(values: Mapping[str, str], columns: Iterable[str]) -> list[dict[str, str]]:
    """With those of the columns that the labels say anything about."""
    names = [name for name in columns if name in values]
    rows = zip_longest(*(values[name].split(BETWEEN_VALUES) for name in names), fillvalue="")
    cells = ([cell.replace(_IN_A_CELL, BETWEEN_VALUES) for cell in row] for row in rows)
    return [dict(zip(names, row, strict=True)) for row in cells if any(row)]


def meanings_of(cell: str, field: FieldSettings) -> list[tuple[FieldType, Value]]:
    """The dates and amounts that a CSV's cell may stand for, the likeliest first.

    In a field of text, only a cell that is nothing but a date or a number has any.
    """
    cell = " ".join(unicodedata.normalize("NFKC", cell).split())
    if field.type != "date" and (_EXPONENT.fullmatch(cell) or _UNROUNDED.fullmatch(cell)):
        number = Decimal(cell.replace(",", "."))
        printed = [Decimal(f"{number:.12g}"), *(Decimal(f"{number:.{n}f}") for n in (4, 3, 2))]
        rounded = printed if number.as_tuple().exponent < -4 else []  # type: ignore[operator]
        return [("amount", one) for one in dict.fromkeys([number, *rounded])]
    if field.type == "date" and (digits := _DATE_AS_A_NUMBER.fullmatch(cell)):
        cell = digits[1].zfill(8)
    elif field.type == "text" and (stamp := _TIMESTAMP.fullmatch(cell)):
        cell = stamp[1]
    meanings: list[tuple[FieldType, Value]] = []
    looks = {"date": _BARE_DATE.fullmatch(cell), "amount": _BARE_AMOUNT.fullmatch(cell)}
    for kind in ("amount", "date"):
        if field.type == kind or (field.type == "text" and looks[kind]):
            typed = FieldSettings(type=kind, locale=field.locale)
            found = readings(cell, typed)
            # An amount may be written as a program does, 1.234, whatever the locale.
            found = found[:1] if kind == "date" and field.locale else found
            meanings += [(typed.type, meaning) for meaning in found]
    day = (_DAY_AND_TIME if field.type == "date" else _DAY_NUMBER).fullmatch(cell)
    if day and field.type != "amount":
        meanings.append(("date", _SPREADSHEET_DAY_ZERO + timedelta(int(day[1]))))
    return meanings


def rounded_number(cell: str) -> Rounded | None:
    if _EXPONENT.fullmatch(cell):
        number = Decimal(cell.replace(",", "."))
        return Rounded(number, Decimal(1).scaleb(int(number.as_tuple().exponent)))
    lost = cell[_SPREADSHEET_DIGITS:]
    if cell.isdecimal() and lost and not lost.strip("0"):
        return Rounded(Decimal(cell), Decimal(1).scaleb(len(lost)))
    return None


def whole_number(cell: str) -> str | None:
    """The digits of a code that may have lost its leading zeros, or gained a `.0`."""
    match = _WHOLE_NUMBER.fullmatch(cell)
    return match[1] if match else None


def rounds_to(text: str, cell: str) -> bool:
    """Whether the cell is what a spreadsheet leaves of this long number."""
    rounded, digits = rounded_number(cell), re.sub(r"[ -]", "", text)
    return bool(rounded and digits.isdecimal() and rounded.fits(Decimal(digits)))
