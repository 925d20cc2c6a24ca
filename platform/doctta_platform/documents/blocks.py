"""Entities of several lines, such as an address, whose lines alternate with another column's."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import Entity

LINE_GAP = 1.6
"""The most space between two lines of a block, in line heights."""
WORD_GAP = 2.0
"""And between two words of one of its lines."""


def interrupted_labels(document: Document, entities: Iterable[Entity]) -> set[str]:
    """Those of the entities that have other words among theirs, in either order of reading."""
    long = [entity for entity in entities if len(entity.words) > 1]
    if not (long and document.pages):
        return set()
    orders = reading_order(document, "given"), reading_order(document, "geometric")
    ranks = [{word: rank for rank, word in enumerate(order)} for order in orders]
    return {
        entity.label
        for entity in long
        for rank in ranks
        if (np.diff([rank[word] for word in entity.words if word in rank]) != 1).any()
    }


def join_lines(
    document: Document, pieces: Sequence[Entity], may_continue: Sequence[bool]
) -> list[list[int]]:
    """Groups of indices into `pieces`. One that may continue joins its label's nearest above it."""
    boxes, pages = document.boxes_in_page_units(), document.word_pages

    def position(piece: int) -> tuple[int, float]:
        first = pieces[piece].words[0]
        # A slight lean, so that of two pieces of one line the left comes first.
        return pages[first], boxes[first, 1::2].mean() + 0.03 * boxes[first, 0]

    groups: list[list[int]] = []
    open_groups: dict[tuple[str, int], list[list[int]]] = {}
    for index in sorted(range(len(pieces)), key=position):
        piece = pieces[index]
        others = open_groups.setdefault((piece.label, pages[piece.words[0]]), [])
        for group in reversed(others if may_continue[index] else []):
            words = [word for earlier in group for word in pieces[earlier].words]
            if _continues(boxes[words], boxes[list(piece.words)]):
                group.append(index)
                break
        else:
            groups.append([index])
            others.append(groups[-1])
    return sorted(groups)


def _continues(earlier: NDArray[np.float64], later: NDArray[np.float64]) -> bool:
    last, first = earlier[-1], later[0]
    height = max(last[3] - last[1], first[3] - first[1])
    drop = (first[1] + first[3] - last[1] - last[3]) / 2
    if abs(drop) <= 0.6 * height:
        return bool(-height <= first[0] - last[2] <= WORD_GAP * height)
    beneath = later[:, 0].min() < earlier[:, 2].max() and earlier[:, 0].min() < later[:, 2].max()
    return bool(beneath and drop > 0 and first[1] - last[3] <= LINE_GAP * height)
