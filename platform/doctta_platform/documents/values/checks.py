"""Text that must be an IBAN, match a pattern, or be one of a list of known values."""

import re
from functools import lru_cache

from rapidfuzz import fuzz, process

from doctta_platform.documents.values.meanings import Meanings
from doctta_platform.documents.word_parts import keys_in
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.patterns import matcher_of

_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
_MISREAD, _CLEARLY_NEARER = 88, 5
"""Of a likeness to a known value, out of 100."""


def checked(text: str, field: FieldSettings, exactly: bool = False) -> Meanings:
    """Unless `exactly`, a known value may have a letter or two misread."""
    if field.iban:
        text = re.sub(r"[\s.-]", "", text).upper()
        if not _IBAN.fullmatch(text):
            return Meanings((text,), "it is not shaped like an IBAN")
        if int("".join(str(int(one, 36)) for one in text[4:] + text[:4])) % 97 != 1:
            return Meanings((text,), "its check digits are wrong")
    if field.pattern:
        # OCR puts spaces into codes.
        fitting = filter(matcher_of(field.pattern), (text, text.replace(" ", "")))
        if (match := next(fitting, None)) is None:
            return Meanings((text,), "it does not match the field's pattern")
        text = match
    if field.known:
        known = _by_key(_Same(field.known))
        if (key := _key(text)) in known or (not exactly and (key := _nearest(key, known))):
            return Meanings((known[key],))
        return Meanings((text,), "it is none of the field's known values")
    return Meanings((text,))


class _Same:
    """Hashed by identity, since a list of vendors is too long to hash for every value."""

    def __init__(self, values: tuple[str, ...]) -> None:
        self.values = values

    def __hash__(self) -> int:
        return id(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.values is self.values


@lru_cache(maxsize=32)
def _by_key(known: _Same) -> dict[str, str]:
    return {_key(value): value for value in reversed(known.values)}


def _key(text: str) -> str:
    return "".join(keys_in(text))


def _nearest(key: str, known: dict[str, str]) -> str:
    """A different digit makes a different number, so only letters may differ."""
    least = _MISREAD - _CLEARLY_NEARER
    near = process.extract(key, known.keys(), scorer=fuzz.ratio, limit=2, score_cutoff=least)
    if (
        not near
        or near[0][1] < _MISREAD
        or (near[1:] and near[0][1] - near[1][1] < _CLEARLY_NEARER)
    ):
        return ""
    return near[0][0] if re.sub(r"\D", "", near[0][0]) == re.sub(r"\D", "", key) else ""
