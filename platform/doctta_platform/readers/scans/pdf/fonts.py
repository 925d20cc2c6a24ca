"""Glyphs that look right on the page, but whose font does not say which characters they are."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from doctta_platform.readers.scans.pdf.canvas import Canvas
from doctta_platform.readers.scans.pdf.glyphs import Glyph, is_blank

# A subset font numbers its glyphs as they come, and the first numbers are these characters'.
_SELDOM_PRINTED = frozenset("!\"#$&'*+;<=>?@[\\]^`")
_KINDS_OF_NONSENSE = 5
_MOST_DOUBTFUL_SHARE = 0.2
_MOST_ORNAMENTS = 3


def illegible_glyphs(glyphs: Sequence[Glyph], canvas: Canvas) -> set[int]:
    """Their indices. A font of a few bullets or ticks does not count."""
    font_of, by_font = cache(canvas.font_of), defaultdict(list)
    for n, glyph in enumerate(glyphs):
        if not is_blank(glyph):
            by_font[font_of(glyph.owner)].append(n)
    illegible = set[int]()
    for own in by_font.values():
        counts = Counter(glyphs[n].text for n in own)
        # A bold font may be used for nothing but a total of 100.00.
        spells = any(b == a + 1 and glyphs[a].text != glyphs[b].text for a, b in pairwise(own))
        if len(counts) <= _MOST_ORNAMENTS and not spells:
            continue
        doubtful = {n for n in own if glyphs[n].is_unmapped or is_no_character(glyphs[n].text)}
        odd = [count for text, count in counts.items() if text in _SELDOM_PRINTED]
        nonsense = sum(odd) if len(odd) >= _KINDS_OF_NONSENSE else 0
        is_lost = len(doubtful) + nonsense > _MOST_DOUBTFUL_SHARE * len(own)
        # Otherwise it is only a ligature or two.
        illegible.update(own if is_lost else (n for n in doubtful if _is_in_a_word(glyphs, n)))
    return illegible


@cache
def is_no_character(text: str) -> bool:
    return text == "\ufffd" or unicodedata.category(text) in ("Cc", "Co", "Cn")


def _is_in_a_word(glyphs: Sequence[Glyph], n: int) -> bool:
    beside = glyphs[max(n - 1, 0) : n + 2]
    return any(one.text.isalnum() and not one.is_unmapped for one in beside)
