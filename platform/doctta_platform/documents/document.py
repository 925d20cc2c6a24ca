"""A document as every layer sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

BOX_SCALE = 1000

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, from the top left corner."""


@dataclass(frozen=True)
class Page:
    """A page's size in the units of its file, such as pixels."""

    width: float
    height: float


@dataclass(frozen=True)
class Document:
    """Words and where they stand. It has no place for labels, so it cannot leak them."""

    id: str
    words: tuple[str, ...]
    boxes: tuple[Box, ...]
    """One a word, from 0 to `BOX_SCALE` along each side of its page."""
    word_pages: tuple[int, ...]
    """Each word's index into `pages`."""
    pages: tuple[Page, ...]

    def written_words(self) -> list[int]:
        """The indices of the words that are not blank."""
        return [index for index, word in enumerate(self.words) if word.strip()]

    def boxes_in_page_units(self) -> NDArray[np.float64]:
        sides = np.array([[page.width, page.height] * 2 for page in self.pages], dtype=float)
        scaled = np.reshape(self.boxes, (-1, 4)) * sides[list(self.word_pages)] / BOX_SCALE
        # Rounding undoes the error of scaling, so words that were level in the file still are.
        return np.asarray(scaled.round(6))

    def select(self, indices: Sequence[int]) -> "Document":
        """The same document with only these words, in this order."""
        return replace(
            self,
            words=tuple(self.words[index] for index in indices),
            boxes=tuple(self.boxes[index] for index in indices),
            word_pages=tuple(self.word_pages[index] for index in indices),
        )


@dataclass(frozen=True)
class LabelledDocument:
    document: Document
    tags: tuple[str, ...]
    """One BIO tag a word."""
