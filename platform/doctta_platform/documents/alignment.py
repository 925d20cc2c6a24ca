"""Finding a value, such as an answer or an address, among a document's words."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz.fuzz import partial_ratio_alignment

_LEAST_SIMILARITY = 80
_SHORTEST_FUZZY_VALUE = 6


def squashed(text: str) -> str:
    """OCR and people disagree on spaces, letter case and Unicode forms, so none counts."""
    return "".join(unicodedata.normalize("NFKC", text).split()).casefold()


class WordFinder:
    def __init__(self, words: Sequence[str]) -> None:
        pieces = list(map(squashed, words))
        self._text = "".join(pieces)
        self._borders = [0, *accumulate(map(len, pieces))]
        self._border_set = set(self._borders)

    def find(self, value: str) -> list[range]:
        """Every run of words that spells the value, whole words first; else the closest, if any."""
        wanted = squashed(value)
        if not wanted or not self._text:
            return []
        starts = [match.start() for match in re.finditer(f"(?={re.escape(wanted)})", self._text)]
        found = [(start, start + len(wanted)) for start in starts]
        places = [place for place in found if all(map(self._is_edge, place))]
        places.sort(key=lambda place: not self._border_set.issuperset(place))
        if not places and len(wanted) >= _SHORTEST_FUZZY_VALUE:
            closest = partial_ratio_alignment(wanted, self._text, score_cutoff=_LEAST_SIMILARITY)
            # A page shorter than the value would otherwise match a part of it perfectly.
            if closest and len(self._text) * 100 >= len(wanted) * _LEAST_SIMILARITY:
                return [self._words_mostly_in(closest.dest_start, closest.dest_end)]
        return [self._words_touching(*place) for place in places]

    def _is_edge(self, place: int) -> bool:
        """Of a word, or inside one where the kind of character changes: RM|9.00 but not 1|9.00."""
        if place in self._border_set:
            return True
        before, after = self._text[place - 1], self._text[place]
        return not (
            (before.isdigit() and after.isdigit()) or (before.isalpha() and after.isalpha())
        )

    def _words_touching(self, start: int, end: int) -> range:
        return range(bisect_right(self._borders, start) - 1, bisect_left(self._borders, end))

    def _words_mostly_in(self, start: int, end: int) -> range:
        touched, borders = self._words_touching(start, end), self._borders
        inside = [word for word in touched if start <= sum(borders[word : word + 2]) / 2 <= end]
        return range(inside[0], inside[-1] + 1) if inside else touched
