"""The order in which a model reads a document's words."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np

from doctta_platform.documents.document import Document
from doctta_platform.documents.layout_order import layout_order
from doctta_platform.documents.phrases import are_neighbours, next_words
from doctta_platform.documents.tilt import Boxes
from doctta_platform.specs.settings import WordOrder

_FEWEST_NEIGHBOURS = 3


def reading_order(document: Document, rule: WordOrder) -> list[int]:
    """The indices of the words that are not blank, page by page, in the rule's order."""
    page_of = document.word_pages.__getitem__
    written = sorted(document.written_words(), key=page_of)
    if not document.pages:
        return written
    boxes, order = document.boxes_in_page_units(), []
    for _, group in groupby(written, page_of):
        words = list(group)
        texts = [document.words[word] for word in words]
        order += [words[place] for place in _RULES[rule](boxes[words], texts)]
    return order


def _as_given(boxes: Boxes, texts: Sequence[str]) -> Sequence[int]:
    return layout_order(boxes, texts) if _is_jumbled(boxes) else range(len(texts))


def _is_jumbled(boxes: Boxes) -> bool:
    """Whether most words that are neighbours on the page are not so in the list."""
    usual = float(np.median(boxes[:, 3] - boxes[:, 1]))
    first, second = np.arange(len(boxes) - 1), np.arange(1, len(boxes))
    # Either way round, for scripts that run leftwards and pages that stand on their head.
    together = max(
        are_neighbours(boxes, first, second, usual).sum(),
        are_neighbours(boxes, second, first, usual).sum(),
    )
    if 2 * together >= len(boxes):
        return False
    sizes = boxes[:, 2:] - boxes[:, :2]
    if np.median(sizes[:, 1] - 1.5 * sizes[:, 0]) > 0:  # The page lies on its side.
        return False
    neighbours = np.sum(next_words(boxes) >= 0)
    return bool(neighbours >= _FEWEST_NEIGHBOURS and 2 * together < neighbours)


def _in_lines(boxes: Boxes, texts: Sequence[str]) -> Sequence[int]:
    middles, heights = boxes[:, 1::2].mean(axis=1).tolist(), (boxes[:, 3] - boxes[:, 1]).tolist()
    # The text breaks ties, so the result never depends on the order given.
    across = list(zip(boxes.tolist(), texts, strict=True))

    def same_line(first: int, word: int) -> bool:
        # The smaller height decides, so that a tall stamp does not swallow the lines beside it.
        return bool(middles[word] - middles[first] <= 0.6 * min(heights[first], heights[word]))

    lines: list[list[int]] = []
    for word in sorted(range(len(texts)), key=lambda word: (middles[word], across[word])):
        if lines and same_line(lines[-1][0], word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [word for line in lines for word in sorted(line, key=across.__getitem__)]


_RULES: dict[WordOrder, Callable[[Boxes, Sequence[str]], Sequence[int]]] = {
    "given": _as_given,
    "geometric": _in_lines,
    "layout": layout_order,
}
