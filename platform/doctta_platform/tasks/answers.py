"""Question answering: a window's start and end are each a choice among its slots.

Slot 0 says that the window has no answer; slot n is its nth word.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document

NO_ANSWER = 0
MAX_ANSWER_WORDS = 40


@dataclass(frozen=True)
class AnswerSpan:
    words: range
    """Of the window."""
    score: float
    """Comparable between windows."""
    confidence: float


def answer_slots(window: range, places: Iterable[range]) -> tuple[int, int]:
    """The start and end of the first place that lies wholly in the window."""
    for place in places:
        if place.start in window and place.stop - 1 in window:
            return place.start - window.start + 1, place.stop - window.start
    return NO_ANSWER, NO_ANSWER


def best_answer(logits: NDArray[np.float32], words: int) -> AnswerSpan:
    """`logits` is [start and end, slots]. Every question has an answer, so slot 0 cannot win."""
    starts, ends = logits[:, 1 : words + 1]
    lengths = np.arange(words) - np.arange(words)[:, None]
    allowed = (lengths >= 0) & (lengths < MAX_ANSWER_WORDS)
    scores = np.where(allowed, starts[:, None] + ends, -np.inf)  # [start, end]
    first, last = divmod(int(scores.argmax()), words)
    confidence = np.exp(scores[first, last] - np.logaddexp.reduce(logits, axis=1).sum())
    return AnswerSpan(range(first, last + 1), float(scores[first, last]), float(confidence))


def answer_text(document: Document, words: Sequence[int]) -> str:
    """OCR leaves the punctuation after an answer attached to its last word."""
    return document.text_of(words).rstrip(",;:")
