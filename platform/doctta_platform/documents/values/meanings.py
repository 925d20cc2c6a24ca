"""What a parser makes of a text."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

Value = str | date | Decimal


class Meanings(NamedTuple):
    values: tuple[Value, ...]
    """The likeliest first."""
    doubt: str | None = None
    """Why the first cannot be relied on, or why there is none."""
