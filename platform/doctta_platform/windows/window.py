"""What a network reads at once, and a document as a series of those."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.word_parts import WordParts
from doctta_platform.windows.layout import Indices, Layout

NO_LABEL = -1


@dataclass(frozen=True)
class Window:
    """A *position* is where a model chooses: each word's tag, or a question's start and end."""

    token_ids: Indices  # [tokens]: the start token, any question, the words, the end token
    token_counts: Indices  # [words]
    words: Indices  # [words], indices into the document
    owned: NDArray[np.bool_]  # [words]: this window answers for the word
    units: Indices  # [words]: its line or sentence
    example: int = 0
    """What batches are counted in: a whole document, or one of its sentences or questions."""
    asks: bool = False
    layout: Layout | None = None
    """For the graft."""
    page_boxes: Indices | None = None  # [words, 4], from 0 to 1000, for pretrained layout models
    image: NDArray[np.uint8] | None = None  # [height, width, RGB]
    tag_ids: Indices | None = None  # [positions]: what to teach, or NO_LABEL
    from_source: bool = False
    first_position: int = 0
    """Its first position's number among all of its split's. Methods' buffers are indexed so."""
    texts: tuple[str, ...] = ()  # [words]

    @property
    def positions(self) -> int:
        return 2 if self.asks else len(self.words)

    @property
    def tokens_before_words(self) -> int:
        return len(self.token_ids) - int(self.token_counts.sum()) - 1


@dataclass(frozen=True)
class EncodedDocument:
    id: str
    windows: tuple[Window, ...]
    """Empty for a blank document."""
    question_ids: tuple[str, ...] = ()
    """By example."""
    parts: WordParts | None = None
    """If there are any, they are what the windows call words."""
    block_labels: tuple[str, ...] = ()

    def order(self) -> list[int]:
        """The indices of the words that are tagged, in the order of reading."""
        return [word for window in self.windows for word in window.words[window.owned].tolist()]
