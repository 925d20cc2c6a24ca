"""The units that reliability is judged on: a page's lines, or a text's sentences."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document

_CLOSERS = frozenset("\"')]\u201d\u2019")
_STOPS = frozenset(".!?")
_LONGEST_ABBREVIATION = 4


def unit_numbers(document: Document, order: Sequence[int]) -> NDArray[np.intp]:
    """For each word of `order`, the number of its unit."""
    begins = _line_begins(document, order) if document.pages else _sentence_begins(document, order)
    return np.cumsum([False, *begins], dtype=np.intp)[: len(order)]


def _line_begins(document: Document, order: Sequence[int]) -> list[bool]:
    left, top, _, bottom = document.boxes_in_page_units()[list(order)].T
    drop = np.abs(np.diff(top + bottom)) / 2
    return list((drop > 0.6 * (bottom - top)[1:]) | (np.diff(left) < 0))


def _sentence_begins(document: Document, order: Sequence[int]) -> list[bool]:
    def ends_sentence(word: int) -> bool:
        word -= document.words[word] in _CLOSERS
        if word < 1 or document.words[word] not in _STOPS:
            return False
        before = document.words[word - 1]
        # "Mr.", "Sept." and "U.S." end nothing. Joining two sentences does less harm than a cut.
        abbreviated = before.istitle() and len(before) <= _LONGEST_ABBREVIATION
        return not (abbreviated and document.words[word] == ".")

    begins = []
    for previous, word in pairwise(order):
        gap = document.text[document.offsets[previous][1] : document.offsets[word][0]]
        after_stop = bool(gap) and ends_sentence(previous) and not document.words[word].islower()
        begins.append(after_stop or gap.count("\n") > 1)
    return begins
