"""Whether an amount is negative, by what stands around its number."""

import re
from typing import Literal

from doctta_platform.documents.values.spelling import EM_DASH, MINUS

Sign = Literal["+", "-", "?"]

CURRENCY = "\u00a4"
"""Stands for any currency in the text around a number."""

_DASH = f"[-{MINUS}{EM_DASH}]"
_UNIT = rf"(?: ?{CURRENCY}\.?)*"
_DASH_BEFORE = re.compile(rf"(?P<dash>{_DASH}(?: ?{_DASH})*)(?P<rest>{_UNIT} ?)$")
_DASH_AFTER = re.compile(rf"{_UNIT} ?(?P<dash>{_DASH})(?:{_UNIT}| ?[A-Z*]{{1,2}})$")
_OPENED = re.compile(rf"[(<]{_UNIT} ?$")
_CLOSED = re.compile(rf"{_UNIT} ?[)>]")
_MARKED_BEFORE = re.compile(rf"(?:\({_DASH}\)|(?<!\w)(?:CR|Cr)\.?|\./\.|(?i:\bminus)){_UNIT} ?$")
_MARKED_AFTER = re.compile(
    rf"{_UNIT} ?(?:\({_DASH}\)|\(?cr\b|\(?(?:in )?credit\)?$)", re.IGNORECASE
)
_TRIANGLE = re.compile(rf"([▲△▼▽]){_UNIT} ?$")
_ANY_MARK = re.compile(rf"{_DASH}|[()<>▲△▼▽]|cr|minus|\./\.", re.IGNORECASE)


def may_be_signed(text: str) -> bool:
    """A quick test, which most of a page's words fail."""
    return bool(_ANY_MARK.search(text))


def sign_of(before: str, after: str, *, japanese: bool, triangles: bool) -> Sign:
    """In `japanese` a dash closes a number. Where `triangles` are used, ▲ is the minus."""
    if _MARKED_BEFORE.search(before) or _MARKED_AFTER.match(after):
        return "-"
    if triangle := _TRIANGLE.search(before):
        return "-" if triangles and triangle[1] in "▲△" else "?"
    if (dash := _DASH_BEFORE.search(before)) and (sign := _leading(dash)) != "+":
        return sign
    if (dash := _DASH_AFTER.match(after)) and not japanese:
        # Between two dashes, as in "Total - 12.50 -", it is set off and not negative.
        return "?" if dash["dash"] == EM_DASH or _DASH_BEFORE.search(before) else "-"
    opened, closed = _OPENED.search(before), _CLOSED.match(after)
    if opened and closed:
        return "-"
    # Half of a pair of brackets: the other half may have been cut off.
    lone = (opened and "(" in opened[0] and ")" not in after) or (
        closed and ")" in closed[0] and "(" not in before
    )
    return "?" if lone else "+"


def _leading(found: re.Match[str]) -> Sign:
    dash, key = found["dash"], found.string[: found.start()]
    touches = not found["rest"].startswith(" ")
    if len(dash) > 1:
        # A leader or a separator, unless the last one stands apart: "Total - -12.50".
        return "-" if touches and dash[-2] == " " else "+"
    if dash == MINUS:
        return "-"
    if not key.strip(f"{CURRENCY}.([ ") or key.rstrip(". ").endswith(CURRENCY):
        if touches or dash == "-":
            return "-" if touches or key.strip().count(" ") == 0 else "?"
        return "?"
    if key.endswith((" ", "(", "=")):
        # After a colon it has nothing left to separate. ":-" is itself a colon in India.
        return "-" if touches or key.endswith((": ", "= ")) else "+"
    if not touches or dash == EM_DASH:
        return "+"
    # Scripts without spaces set a minus right after the key.
    return "?" if key[-1].isascii() and key[-1] != ":" else "-"
