"""What a column's cells say together: its type, and how it writes dates or amounts.

A wrong `amount` would turn the invoice number 00123 into 123.0, so a doubtful column is text.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import filterfalse, islice

import regex
from babel.numbers import list_currencies

from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import FieldSettings, FieldType

_MOST_CELLS = 1000
_SHARE = 0.9
_PLACEHOLDER = re.compile(r"\W*|#?n[/.]?a\.?|null|none|nan|#[\w/]+[!?]", re.IGNORECASE)
_EXPONENT = re.compile(r"-?\d([.,]\d+)?[eE][+-]\d\d?")

# Headings are matched word by word, and German ones also by their end: Rechnungsnummer.
_WORD = regex.compile(r"\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|\p{L}+|[#°]")
_IDENTIFIER = re.compile(
    r"[#°]|no|num|id|ref|reference|iban|bic|zip|plz|sku|ean|tel|fax|version|n[uú]m[eé]ro"
    r"|\w*(nr|number|nummer|code|phone|telefon|leitzahl)|cent(er|re)|year|period|days|terms?|group|key|class"
)
_OFTEN_NUMBERED = re.compile(
    r"invoice|order|po|account|customer|vendor|supplier|item|line|position|pos"
    r"|rechnung|beleg|\w*konto|facture|factura|fattura"
)
_MONEY = re.compile(
    r"(sub)?totale?|amount|amt|price|cost|sum|net|gross|tax|vat|balance|fee|mwst|ust|netto"
    r"|brutto|\w*(betrag|preis|summe|bedrag)|montant|prix|import[eo]|precio|prezzo|valor"
)
_DAY = re.compile(r"dated?|fecha|data|fällig\w*|échéance|\w*datum")

_TIME = r"(?:[ T]\d\d?:\d\d[\d:.]*(?: ?[AP]M|Z|[+-][\d:]+)?)?"
_DAY_AND_MONTH = re.compile(rf"(\d\d?)([./-] ?)(\d\d?)\2(\d\d|\d{{4}}){_TIME}")
_OTHER_DATE = regex.compile(
    rf"(\d{{4}}([./-])\d\d?\2\d\d?|\d+年\d\d?月\d\d?日"
    rf"|(\p{{L}}+,? )?(\d\d?\p{{L}}{{0,2}}[ ./-]+(de |of )?\p{{L}}{{3,}}[ .,/-]+(de )?\d{{2,4}}"
    rf"|\p{{L}}{{3,}}\.? \d\d?\p{{L}}{{0,2}},? \d{{4}})){_TIME}"
)
_DATE_AS_A_NUMBER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d|[2-5]\d{4}")
_UNIT = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Fr\.|円"
_SIGN = r"[\s()+\p{Pd}\N{MINUS SIGN}]*"
_AMOUNT = regex.compile(
    rf"{_SIGN}(?P<unit>{_UNIT})?{_SIGN}"
    r"(?P<number>(?!0\d)(\d{1,3}([.,'\N{RIGHT SINGLE QUOTATION MARK}\s]\d{2,3})*"
    r"[.,'\N{RIGHT SINGLE QUOTATION MARK}\s]\d{3}|\d+)(?P<fraction>[.,]\d+)?)"
    rf"([.,]-)?{_SIGN}(?P<unit>{_UNIT})?{_SIGN}(CR|DR)?"
)
_CURRENCY_CODE = re.compile("[A-Z]{3}")
_LONGEST_AMOUNT, _LONGEST_WHOLE_AMOUNT = 50, 8
_EITHER_WAY = re.compile(r"(?<![\d.,])([1-9]\d{0,2})([.,])(\d{3})(?![\d.,])")
_DECIMAL_MARK = re.compile(r"([.,])(\d\d?|\d{4,})\D*$")


def suggested_type(heading: str, cells: Sequence[str], is_counted: bool = False) -> FieldType:
    """Where a column `is_counted`, as a line item's are, whole numbers are amounts too."""
    cells = list(map(_plain, islice(filterfalse(_PLACEHOLDER.fullmatch, cells), _MOST_CELLS)))
    words = [word.casefold() for word in _WORD.findall(heading)]
    is_identifier, is_numbered, is_money, is_day = (
        any(map(kind.fullmatch, words)) for kind in (_IDENTIFIER, _OFTEN_NUMBERED, _MONEY, _DAY)
    )
    is_day = is_day or ("due" in words and not is_money)
    if not cells or (is_identifier and not is_day):
        return "text"
    enough = _SHARE * len(cells)
    if sum(_is_date(cell, as_a_number=is_day) for cell in cells) >= enough:
        return "date"
    amounts = list(filter(None, map(_amount, cells)))
    if len(amounts) < enough or is_identifier or is_day:
        return "text"
    if any(one["unit"] and not one["unit"].isalpha() for one in amounts):
        return "amount"
    if is_numbered and not is_money:
        return "text"
    # A data frame writes the postcode 10115 as 10115.0, and 2025.001 is an invoice.
    fractions = [one["fraction"][1:] for one in amounts if one["fraction"]]
    if any(fraction != "0" and len(fraction) != 3 for fraction in fractions):
        return "amount"
    digits = max(sum(map(str.isdecimal, one["number"])) for one in amounts)
    return "amount" if (is_money or is_counted) and digits <= _LONGEST_WHOLE_AMOUNT else "text"


@dataclass(frozen=True)
class Convention:
    """What some of a column's cells prove about the others. None where they prove nothing."""

    day_first: bool | None = None
    decimal_mark: str | None = None

    @classmethod
    def of(cls, kind: FieldType, cells: Sequence[str]) -> "Convention":
        if kind == "amount":
            marks = {found[1] for found in map(_DECIMAL_MARK.search, cells) if found}
            return cls(decimal_mark=marks.pop() if len(marks) == 1 else None)
        dates = [found for found in map(_DAY_AND_MONTH.fullmatch, cells) if found]
        orders = {int(one[1]) > 12 for one in dates if max(int(one[1]), int(one[3])) > 12}
        # Dates of several shapes were copied from the pages, each in its own country's order.
        is_uniform = kind == "date" and len(orders) == len({one[2] for one in dates}) == 1
        return cls(day_first=orders.pop() if is_uniform else None)

    def settle(self, cell: str) -> str:
        """A cell that reads two ways by itself, in a form that reads only this way."""
        date = _DAY_AND_MONTH.fullmatch(cell)
        if self.day_first is not None and date and max(int(date[1]), int(date[3])) <= 12:
            day, month = (date[1], date[3]) if self.day_first else (date[3], date[1])
            # As in POSIX, 69 is 1969 and 68 is 2068.
            century = "" if len(date[4]) == 4 else "19" if int(date[4]) >= 69 else "20"
            return f"{century}{date[4]}-{month:0>2}-{day:0>2}"
        if self.decimal_mark and _amount(cell):
            return _EITHER_WAY.sub(self._plain_number, cell)
        return cell

    def _plain_number(self, number: re.Match[str]) -> str:
        whole, mark, rest = number.groups()
        return f"{whole}{mark}{rest}0" if mark == self.decimal_mark else whole + rest


def _plain(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell)
    return format(Decimal(cell.replace(",", ".")), "f") if _EXPONENT.fullmatch(cell) else cell


def _is_date(cell: str, as_a_number: bool) -> bool:
    if _DATE_AS_A_NUMBER.fullmatch(cell):
        return as_a_number
    has_the_shape = _DAY_AND_MONTH.fullmatch(cell) or _OTHER_DATE.fullmatch(cell)
    return bool(has_the_shape and readings(cell, FieldSettings(type="date")))


def _amount(cell: str) -> regex.Match[str] | None:
    if len(cell) > _LONGEST_AMOUNT or not (found := _AMOUNT.fullmatch(cell)):
        return None
    codes = filter(_CURRENCY_CODE.fullmatch, found.captures("unit"))
    return found if _currencies().issuperset(codes) else None


@cache
def _currencies() -> set[str]:
    return list_currencies()
