"""How a document writes its dates and amounts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    """What is not known is None or empty."""

    orders: frozenset[str] = frozenset()
    """Either "dmy" or "mdy", or both where the evidence conflicts."""
    orders_proven: bool = False
    """Whether the document's own dates show them, and not only its country."""
    years: frozenset[int] = frozenset()
    """Those that its dates write in full."""
    year_first_with: frozenset[str] = frozenset()
    """The separators of its dates that begin with such a year."""
    decimal_marks: frozenset[str] = frozenset()
    """A point or a comma, or both where the evidence conflicts."""
    languages: tuple[str, ...] = ()
    territories: frozenset[str] = frozenset()
    """Those of its addresses, accounts and telephone numbers."""
    locales: tuple[str, ...] = ()
    """Each that its languages, territories and currencies point to."""
    currencies: frozenset[str] = frozenset()
    """Those that it names beyond doubt."""
    currency: str | None = None
    """The only one that it uses."""
