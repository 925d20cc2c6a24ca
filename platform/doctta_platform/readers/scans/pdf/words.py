"""From glyphs to words as they look: each once, and whole however it was spaced or raised."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from statistics import median

import numpy as np

from doctta_platform.documents.document import Box
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.scans.pdf.glyphs import SPACE, Glyph, around, is_blank

_SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True))
_HAS_DECIMALS = re.compile(r"[.,]\d{1,2}$")
_POINTS_GROUP = re.compile(r"\d\.\d{3}$")
_ARABIC_FORMS = range(0xFB50, 0xFF00)
# All in line heights.
_SAME_LINE, _SMALLER, _NARROWER_THAN_A_SPACE, _WIDEST_TRACKING = 0.3, 0.85, 0.18, 0.6
_WIDER, _RAISED = 0.1, 0.2
_COLUMN = 20
"""In points."""
_NUMBERS_BACK = 100


@dataclass
class Word:
    glyphs: list[Glyph]
    follows_a_space: bool = False
    """One that is in the file, rather than a mere gap."""

    @property
    def box(self) -> Box:
        """Of its first line."""
        end = next((n for n, one in enumerate(self.glyphs, start=1) if one.ends_line), None)
        return around([one.box for one in self.glyphs[:end]])

    def piece(self) -> Piece:
        text = "".join(one.text for one in self.glyphs)
        # PDFium gives a character beyond 16 bits as two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return Piece(text, self.box, self.glyphs[0].turns)


def words_of(glyphs: Sequence[Glyph]) -> list[Word]:
    words, spaced = [], False
    for blank, group in groupby(_once_each(glyphs), is_blank):
        if blank:
            spaced = SPACE in group
        else:
            words.append(Word(_with_ligatures_in_order(list(group)), spaced))
    return list(_with_raised_digits(_without_tracking(words)))


def _once_each(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Text is drawn again, a little aside, to look bold or to cast a shadow."""
    # The letters of a ligature such as ff share one box.
    kept = np.array(
        [
            n
            for n, one in enumerate(glyphs)
            if not is_blank(one) and not (n and one == glyphs[n - 1])
        ],
        dtype=np.intp,
    )
    if len(kept) < 2:
        return list(glyphs)
    codes = np.array([ord(one.text) for one in glyphs])
    left, top, right, bottom = np.array([one.box for one in glyphs]).T
    width, height = right - left, bottom - top
    band = top / max(np.median(height[kept]) / 2, 1e-9)
    repeats, quiet, offset = set[int](), 0, 0.0
    while quiet < 2:
        order = kept[np.lexsort((left[kept], np.floor(band[kept] + offset), codes[kept]))]
        one, other = order[:-1], order[1:]
        same = (codes[one] == codes[other]) & (abs(height[one] - height[other]) < height[one] / 10)
        same &= abs(left[one] - left[other]) < width[one] / 2
        same &= abs(top[one] - top[other]) < height[one] / 5
        later = np.maximum(one, other)[same]
        repeats.update(later.tolist())
        kept, quiet, offset = (
            np.setdiff1d(kept, later),
            0 if len(later) else quiet + 1,
            0.5 - offset,
        )
    for n in sorted(repeats):
        if n + 1 < len(glyphs) and glyphs[n + 1] == glyphs[n]:
            repeats.add(n + 1)
    return [one for n, one in enumerate(glyphs) if n not in repeats]


def _with_ligatures_in_order(glyphs: list[Glyph]) -> list[Glyph]:
    """PDFium turns a leftward line round letter by letter, even within one glyph's letters."""
    if all(one.text.isascii() for one in glyphs):
        return glyphs
    ordered = []
    for _, group in groupby(glyphs, lambda one: one.box):
        own = list(group)
        text = "".join(one.text for one in own)
        is_leftwards = all(unicodedata.bidirectional(one) in ("R", "AL") for one in text)
        is_right = text in _arabic_ligatures() and text[::-1] not in _arabic_ligatures()
        ordered += own[::-1] if is_leftwards and not is_right else own
    return ordered


@cache
def _arabic_ligatures() -> frozenset[str]:
    return frozenset(unicodedata.normalize("NFKC", chr(code)) for code in _ARABIC_FORMS)


def _gap(before: Glyph, after: Glyph) -> float:
    """In line heights. Infinite unless the second goes on along the first's line."""
    (_, top, right, bottom), (left, next_top, _, next_bottom) = before.box, after.box
    height = max(bottom - top, 1e-9)
    is_level = abs(next_top + next_bottom - top - bottom) / 2 <= _SAME_LINE * height
    goes_on = is_level and left > before.box[0] and not (before.turns or after.turns)
    return (left - right) / height if goes_on else np.inf


def _without_tracking(words: list[Word]) -> list[Word]:
    """Letters that were set apart evenly are one word, as far as the next wider gap."""
    gaps = [np.inf, *(_gap(a.glyphs[-1], b.glyphs[0]) for a, b in pairwise(words))]
    is_short = [len(word.glyphs) == 1 for word in words]
    between_words = [
        gaps[n] for n in range(1, len(words)) if gaps[n] < 1 and not any(is_short[n - 1 : n + 1])
    ]
    space = median(between_words) if between_words else np.inf
    joins = {n for n in range(1, len(words)) if _is_spaced_alike(words[n - 1], words[n], gaps[n])}
    # Kerning may have closed the gap in a pair such as "TA".
    links = (
        n > 0 and gaps[n] < 2 and len(words[n - 1].glyphs) + len(words[n].glyphs) <= 3
        for n in range(len(words))
    )
    for is_run, group in groupby(enumerate(links), lambda pair: pair[1]):
        places = [n for n, _ in group]
        if not is_run:
            continue
        usual = sorted(gaps[n] for n in places)[(len(places) - 1) // 2]
        run = words[places[0] - 1 : places[-1] + 1]
        if _is_tracked(run, usual, space):
            is_typed = all(word.follows_a_space for word in run[1:])
            joins.update(
                n
                for n in places
                if gaps[n] <= usual + _WIDER and (is_typed or not words[n].follows_a_space)
            )
    joined: list[Word] = []
    for n, word in enumerate(words):
        if n in joins:
            joined[-1].glyphs += word.glyphs
        else:
            joined.append(word)
    return joined


def _is_spaced_alike(before: Word, after: Word, gap: float) -> bool:
    """At a tracking near PDFium's own limit, it parts some of a word's letters and not others."""
    if after.follows_a_space or gap >= _NARROWER_THAN_A_SPACE:
        return False
    inner = [_gap(*pair) for word in (before, after) for pair in pairwise(word.glyphs)]
    return bool(inner) and gap > _WIDER and abs(gap - median(inner)) < gap / 10


def _is_tracked(run: list[Word], gap: float, space: float) -> bool:
    """The more its gaps are like the page's spaces, the more it takes to say so: not `2 x 3`."""
    text = "".join(glyph.text for word in run for glyph in word.glyphs)
    is_leader = 2 * sum(map(str.isalnum, text)) < len(text)
    if is_leader or 4 * (len(text) - len(run)) > len(run):
        return False
    if gap > _WIDEST_TRACKING:
        # Columns are this far apart too, but none holds a number's point alone.
        return len(run) == len(text) >= 5 and bool(re.search(r"\d[.,]\d\d", text))
    if all(word.follows_a_space for word in run[1:]) or abs(gap - space) < space / 10:
        has_a_number = re.search(r"\d[.,/-]\d\d", text)
        return len(run) >= 5 and bool(text.isalpha() or has_a_number)
    is_a_word = len(run) > 2 and text.isalpha() and not text.islower()
    return len(run) > 3 or is_a_word or gap < _NARROWER_THAN_A_SPACE


def _with_raised_digits(words: list[Word]) -> Iterator[Word]:
    """Two small digits after a whole number are its cents. Any others are a footnote's mark."""
    for word in _with_cents_joined(words):
        glyphs = word.glyphs
        raised = (n for n in range(1, len(glyphs)) if glyphs[n].text.isdigit())
        start = next(
            (n for n in raised if _goes_on_smaller(glyphs[max(n - 2, 0) : n], glyphs[n])), 0
        )
        if not start:
            yield word
            continue
        whole, small = glyphs[:start], glyphs[start:]
        number = "".join(one.text for one in whole)
        digits = [one for one in small if one.text.isdigit()]
        if digits != small[:2] or len(digits) != 2 or _HAS_DECIMALS.search(number):
            yield from (Word(whole), Word(small))
            continue
        mark = "" if number[-1] in ".," else "," if _POINTS_GROUP.search(number) else "."
        cents = [one._replace(text=_SUPERSCRIPTS.get(one.text, one.text)) for one in small]
        yield Word([*whole, small[0]._replace(text=mark), *cents])


def _with_cents_joined(words: list[Word]) -> list[Word]:
    """A file may draw all its small print last, so a number is looked for by where it ends."""
    ending_at, joined = defaultdict[int, list[Word]](list), list[Word]()
    for word in words:
        first, number = word.glyphs[0], None
        if first.text.isdigit() and sum(one.text.isdigit() for one in word.glyphs) == 2:
            column = _column_of(first.box[0])
            near = (one for n in (-1, 0, 1) for one in ending_at[column + n][-_NUMBERS_BACK:])
            number = next((one for one in near if _goes_on_smaller(one.glyphs, first)), None)
        if number:
            number.glyphs += word.glyphs
        else:
            joined.append(word)
            ending_at[_column_of(word.glyphs[-1].box[2])].append(word)
    return joined


def _column_of(across: float) -> int:
    return int(across // _COLUMN) if math.isfinite(across) else 0


def _goes_on_smaller(number: list[Glyph], digit: Glyph) -> bool:
    last = number[-2] if len(number) > 1 and number[-1].text in ".," else number[-1]
    if not (digit.text.isdigit() and last.text.isdecimal()) or digit.turns:
        return False
    (_, top, _, bottom), (left, own_top, _, own_bottom) = last.box, digit.box
    height = bottom - top
    is_smaller = digit.text in _SUPERSCRIPTS or own_bottom - own_top < _SMALLER * height
    apart = abs(left - number[-1].box[2])
    # One that is as large must touch it, since the words of a scan's transcript are never level.
    is_raised = _RAISED * height < bottom - own_bottom < height / 2 and apart < _WIDER * height
    is_level = top < own_bottom and own_top < (top + bottom) / 2
    return (is_smaller or is_raised) and apart < _SAME_LINE * height and is_level
