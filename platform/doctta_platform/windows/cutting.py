"""Cutting a page that is too long for the encoder into overlapping windows of whole words."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class Cut:
    words: range
    """The words that the window reads."""
    owned: range
    """The words that it answers for. Every word is owned by exactly one window."""


def cut_into_windows(token_counts: Sequence[int], capacity: int, overlap: int) -> list[Cut]:
    """Cover the words with windows of at most `capacity` tokens; no word may have more."""
    if not token_counts:
        return []
    tokens_before = [0, *accumulate(token_counts)]
    spans: list[range] = []
    start = stop = 0
    while stop < len(token_counts):
        stop = bisect_right(tokens_before, tokens_before[start] + capacity) - 1
        spans.append(range(start, stop))
        # Step back by the overlap, but never so far that the next word would not fit.
        next_word_ends = tokens_before[min(stop + 1, len(token_counts))]
        earliest = max(tokens_before[stop] - overlap, next_word_ends - capacity)
        start = bisect_left(tokens_before, earliest)

    # Ownership changes in the middle of each overlap, where both sides have most context.
    handovers = [(later.start + earlier.stop) // 2 for earlier, later in pairwise(spans)]
    borders = pairwise([0, *handovers, len(token_counts)])
    return [Cut(span, range(*border)) for span, border in zip(spans, borders, strict=True)]
