"""Numbers that a page's words split: `3 352,96`, or `12`, `.` and `50`."""

import re
from collections.abc import Callable, Sequence

from doctta_platform.documents.document import Document

_LEADING_GROUP = re.compile(r"(?:^|[^\d.,/:])(?:[1-9]\d{0,2})$")
_FULL_GROUP = re.compile(r"\d{3}")
_NEXT_GROUP = re.compile(r"\d{3}(?![\d/:])")
_MARK_AND_DIGITS = re.compile(r"[.,]\d")
_DIGITS_AND_MARK = re.compile(r"\d[.,]$")
_MARKS = (".", ",", "'", "\u2019")
# All in line heights.
_TOUCHING, _SPACE, _SAME_LINE = 0.2, 0.8, 0.5


def number_goes_on(document: Document, order: Sequence[int], spaced: bool) -> Callable[[int], bool]:
    """Tells whether the word at a place in `order` and the next are parts of one number.

    In an amount, groups of three digits may be `spaced`. In other text those are separate numbers.
    """
    words = document.words

    def text(place: int) -> str:
        return words[order[place]].strip() if 0 <= place < len(order) else ""

    def is_within(place: int, heights: float) -> bool:
        return gap_between(document, order[place], order[place + 1]) <= heights

    def goes_on(place: int) -> bool:
        before, after = text(place), text(place + 1)
        reach = _SPACE if spaced else _TOUCHING
        if after in _MARKS:
            return goes_on(place + 1)
        if before in _MARKS:
            around = text(place - 1)[-1:].isdecimal() and after[:1].isdecimal()
            return around and is_within(place - 1, reach) and is_within(place, reach)
        if before[-1:].isdecimal() and _MARK_AND_DIGITS.match(after):
            return is_within(place, reach)
        if _DIGITS_AND_MARK.search(before) and after[:1].isdecimal():
            return is_within(place, reach)
        is_group = _LEADING_GROUP.search(before) or _FULL_GROUP.fullmatch(before)
        return bool(spaced and is_group and _NEXT_GROUP.match(after)) and is_within(place, reach)

    def checked(place: int) -> bool:
        # Two marks in a row would each ask the next.
        is_run = text(place + 1) in _MARKS and text(place + 2) in _MARKS
        return 0 <= place < len(order) - 1 and not is_run and goes_on(place)

    return checked


def gap_between(document: Document, first: int, second: int) -> float:
    """In line heights. In plain text a space is half of one."""
    if not document.pages:
        between = document.text[document.offsets[first][1] : document.offsets[second][0]]
        return float("inf") if "\n" in between or "\t" in between else len(between) / 2
    (_, top, right, bottom), (left, next_top, _, next_bottom) = (
        document.boxes[word] for word in (first, second)
    )
    height = max(bottom - top, next_bottom - next_top, 1e-9)
    drop = abs(next_top + next_bottom - top - bottom) / 2
    if drop > _SAME_LINE * height or document.word_pages[first] != document.word_pages[second]:
        return float("inf")
    page = document.pages[document.word_pages[first]]
    return abs(left - right) * page.width / page.height / height
