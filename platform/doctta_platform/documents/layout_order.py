"""A page's words as a person reads them: along level rows, but an address or a paragraph whole.

A *stack* is phrases that stand one under another. Most stacks are a table's column, or a form's
keys or values, which are read across. Only those that read on downwards are *paragraphs*.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import regex

from doctta_platform.documents.phrases import Phrase, phrases_of, rows_of
from doctta_platform.documents.tilt import Boxes, straightened

_LEFTWARDS = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_RIGHTWARDS = regex.compile(r"\p{Bidi_Class=L}")
_VALUE = regex.compile(r"(?:\p{Sc} |[A-Z]{2,3} )?\S*\d")
_DIGIT = re.compile(r"\d")
# Both in line heights.
_LINE_PITCH, _ALIGNED = 2.3, 0.8
_ROWS_BACK = 3
_WORDS_OF_PROSE = 5

_Rows = list[list[Phrase]]


def layout_order(boxes: Boxes, texts: Sequence[str]) -> list[int]:
    """The same for any order of the same words, unless they run down the page."""
    if len(texts) < 2 or _runs_downwards(boxes, texts):
        return list(range(len(texts)))
    keys = list(zip(boxes.tolist(), texts, strict=True))
    fixed = sorted(range(len(texts)), key=keys.__getitem__)
    boxes, texts = straightened(boxes[fixed]), [texts[word] for word in fixed]
    whole = " ".join(texts)
    has_leftwards = bool(_LEFTWARDS.search(whole))
    mirrored = has_leftwards and len(_LEFTWARDS.findall(whole)) > len(_RIGHTWARDS.findall(whole))
    if mirrored:
        boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1]
    rows = rows_of(phrases_of(boxes, texts))
    paragraph_of = {phrase: one for one in _paragraphs(rows) for phrase in one}
    in_order = dict.fromkeys(
        line
        for row in rows
        for phrase in row
        if (paragraph := paragraph_of.get(phrase, [phrase]))[0] is phrase
        for line in paragraph
    )
    return [
        fixed[word]
        for phrase in in_order
        for word in (_as_spoken(phrase, texts, mirrored) if has_leftwards else phrase.words)
    ]


def _runs_downwards(boxes: Boxes, texts: Sequence[str]) -> bool:
    """On a page that lies on its side, boxes do not say which way the words go."""
    sizes = (boxes[:, 2:] - boxes[:, :2])[[len(text) > 3 for text in texts]]
    return bool(2 * np.sum(sizes[:, 1] > 1.5 * sizes[:, 0]) > len(sizes))


def _as_spoken(phrase: Phrase, texts: Sequence[str], mirrored: bool) -> list[int]:
    """Words of a script that runs against the page's are turned round, with what is between."""
    along, against = (_LEFTWARDS, _RIGHTWARDS) if mirrored else (_RIGHTWARDS, _LEFTWARDS)
    spoken = []
    for _, group in groupby(phrase.words, lambda word: bool(along.search(texts[word]))):
        words = list(group)
        if found := [n for n, word in enumerate(words) if against.search(texts[word])]:
            inside = slice(found[0], found[-1] + 1)
            words[inside] = words[inside][::-1]
        spoken += words
    return spoken


def _paragraphs(rows: _Rows) -> Iterator[list[Phrase]]:
    stacks = [stack for stack in _stacks(rows) if _reads_downwards(stack)]
    flowing = {phrase for stack in stacks for phrase in stack}
    held = {phrase for row in rows for phrase in _held_by_their_row(row, flowing)}
    for stack in stacks:
        # Where most lines are held, the others are a table's heading or its cells' further lines.
        if 2 * len(held.intersection(stack)) < len(stack):
            runs = groupby(stack, held.__contains__)
            yield from (list(lines) for is_held, lines in runs if not is_held)


def _stacks(rows: _Rows) -> list[list[Phrase]]:
    stacks: list[list[Phrase]] = []
    ending_in: dict[Phrase, list[Phrase]] = {}
    for number, row in enumerate(rows):
        for phrase in row:
            above = _above(phrase, rows[max(number - _ROWS_BACK, 0) : number])
            stack = ending_in.pop(above, []) if above and _continues(above, phrase) else []
            if not stack:
                stacks.append(stack)
            stack.append(phrase)
            ending_in[phrase] = stack
    return stacks


def _above(phrase: Phrase, rows: _Rows) -> Phrase | None:
    for row in reversed(rows):
        after = bisect_left(row, phrase.right, key=lambda one: one.left)
        over = [one for one in row[max(after - 2, 0) : after] if one.right > phrase.left]
        if over:
            return over[0] if len(over) == 1 else None
    return None


def _continues(above: Phrase, below: Phrase) -> bool:
    height = max(above.height, below.height)
    left, right = below.left - above.left, below.right - above.right
    is_aligned = min(abs(left), abs(right), abs(left + right) / 2) <= _ALIGNED * height
    return is_aligned and below.middle - above.middle <= _LINE_PITCH * height


def _reads_downwards(stack: list[Phrase]) -> bool:
    """Prose, or unlike lines as an address has. A column's cells are alike, and so are keys."""
    words = sum(len(phrase.words) for phrase in stack) / len(stack)
    if len(stack) < 2 or 2 * sum(one.text[-1] == ":" for one in stack) > len(stack):
        return False
    shapes = Counter(
        tuple(kind for kind, _ in groupby(bool(_DIGIT.search(word)) for word in one.text.split()))
        for one in stack
    )
    if words >= _WORDS_OF_PROSE:
        return True
    # Lines of one word may surround a street and a town, which have their numbers at other ends.
    if words < 1.7 and sum(len(shape) > 1 for shape in shapes) < 2:
        return False
    with_digits = [count for shape, count in shapes.items() if True in shape]
    return len(stack) > 2 and len(shapes) > 1 and 2 * max(with_digits) <= len(stack)


def _held_by_their_row(row: list[Phrase], flowing: set[Phrase]) -> set[Phrase]:
    """Those that have their value after them or their key before them, and a table's cells."""
    held = set()
    for before, after in reversed(list(pairwise(row))):
        if after in flowing:
            is_held = after in held
        else:
            is_held = before.text[-1] == ":" or bool(_VALUE.match(after.text))
        if is_held:
            held.add(before)
        if before not in flowing and (before is row[0] or before.text[-1] == ":"):
            held.add(after)
    return held
