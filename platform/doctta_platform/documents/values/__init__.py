"""What a date or an amount means, however it is written.

conventions = conventions_of(document)
read_value("06.01.2025", FieldSettings(type="date"), conventions).value
"""

import unicodedata
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from doctta_platform.documents.values.amounts import read_amount
from doctta_platform.documents.values.checks import checked
from doctta_platform.documents.values.conventions import Conventions
from doctta_platform.documents.values.currencies import currency_of
from doctta_platform.documents.values.dates import read_date
from doctta_platform.documents.values.evidence import conventions_of
from doctta_platform.documents.values.meanings import Meanings, Value
from doctta_platform.documents.values.spelling import plain
from doctta_platform.specs.fields import FieldSettings

__all__ = [
    "Conventions",
    "Reading",
    "Value",
    "as_json",
    "conventions_of",
    "normalise",
    "read_value",
    "readings",
]

_LONGEST_VALUE = 100
_UNKNOWN = Conventions()


@dataclass(frozen=True)
class Reading:
    value: Value | None
    reason: str | None = None
    """Why there is no value."""
    currency: str | None = None


def read_value(
    text: str,
    field: FieldSettings,
    conventions: Conventions | None = None,
    beside: tuple[str, ...] = (),
) -> Reading:
    """The one sure meaning, or why there is none. The words `beside` may name the currency."""
    conventions = conventions or _UNKNOWN
    found = _meanings(text, field, conventions)
    value = None if found.doubt else found.values[0]
    if field.type != "amount" or not found.values:
        return Reading(value, found.doubt)
    return Reading(value, found.doubt, currency_of(plain(text), beside, field.locale, conventions))


def normalise(
    text: str, field: FieldSettings, conventions: Conventions | None = None
) -> Value | None:
    """None if the text is not of the field's type, or if its meaning is in doubt."""
    return read_value(text, field, conventions).value


def readings(
    text: str, field: FieldSettings, conventions: Conventions | None = None
) -> tuple[Value, ...]:
    """All that the text can mean, the likeliest first. `conventions` rule some out."""
    return _meanings(text, field, conventions or _UNKNOWN).values


def as_json(value: Value | None) -> str | float | None:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def _meanings(text: str, field: FieldSettings, conventions: Conventions) -> Meanings:
    if field.type == "text":
        return checked(" ".join(unicodedata.normalize("NFKC", text).split()), field)
    if len(text := plain(text)) > _LONGEST_VALUE:
        return Meanings((), "too long for a date or an amount")
    read = read_amount if field.type == "amount" else read_date
    return read(text, field.locale, conventions)
