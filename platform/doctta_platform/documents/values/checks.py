"""Text that must be an IBAN, match a pattern, or be one of a list of known values."""

import re
from functools import lru_cache

from doctta_platform.documents.values.meanings import Meanings
from doctta_platform.documents.word_parts import keys_in
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.patterns import matcher_of

_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
_LOOK_ALIKE = str.maketrans("1l058", "iiosb")


def checked(text: str, field: FieldSettings) -> Meanings:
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
        exact, misread = _by_key(_Same(field.known))
        if value := exact.get(key := "".join(keys_in(text))) or misread.get(_as_ocr_may_read(key)):
            return Meanings((value,))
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
def _by_key(known: _Same) -> tuple[dict[str, str], dict[str, str]]:
    """The second has no value for what two of them may be misread as."""
    exact, misread = (
        {"".join(keys_in(one)): one for one in reversed(known.values)},
        dict[str, str](),
    )
    for key, value in exact.items():
        blurred = _as_ocr_may_read(key)
        misread[blurred] = "" if blurred in misread else value
    return exact, misread


def _as_ocr_may_read(key: str) -> str:
    """Any other difference may be another company: an AG and a KG."""
    return key.translate(_LOOK_ALIKE).replace("rn", "m")
