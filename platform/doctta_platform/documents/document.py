"""A document as every layer sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.tags import Entity, entities_of

BOX_SCALE = 1000

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, from the top left corner."""
Characters = tuple[int, int]
"""A start and an end in a document's text."""


@dataclass(frozen=True)
class Page:
    """A page's size in the units of its file, such as pixels."""

    width: float
    height: float


@dataclass(frozen=True)
class Question:
    id: str
    text: str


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
    """Empty for plain text, which has no boxes either."""
    images: tuple[bytes, ...] = ()
    """Each page's image file, for drawing on and for a backbone that reads it."""
    text: str = ""
    """Plain text as it was written."""
    offsets: tuple[Characters, ...] = ()
    """Each word's place in `text`."""
    questions: tuple[Question, ...] = ()

    def text_of(self, words: Sequence[int]) -> str:
        """Consecutive words as one string."""
        if self.offsets:
            return self.text[slice(*self.characters_of(words))]
        return " ".join(self.words[word] for word in words)

    def characters_of(self, words: Sequence[int]) -> Characters:
        return self.offsets[words[0]][0], self.offsets[words[-1]][1]

    def text_of_entity(self, entity: Entity) -> str:
        """Without whatever else its words have glued to them."""
        text = self.text_of(entity.words)
        return text[entity.trim[0] : len(text) - entity.trim[1]]

    def span_of(self, entity: Entity) -> "Span":
        start, end = self.characters_of(entity.words)
        return Span(entity.label, ((start + entity.trim[0], end - entity.trim[1]),))

    @property
    def page_count(self) -> int:
        """Plain text counts as one page."""
        return len(self.pages) or 1

    @property
    def words_to_read(self) -> int:
        """A model reads them all again for each question."""
        return len(self.words) * max(len(self.questions), 1)

    def written_words(self) -> list[int]:
        """The indices of the words that are not blank."""
        return [index for index, word in enumerate(self.words) if word.strip()]

    def boxes_in_page_units(self) -> NDArray[np.float64]:
        sides = np.array([[page.width, page.height] * 2 for page in self.pages], dtype=float)
        scaled = np.reshape(self.boxes, (-1, 4)) * sides[list(self.word_pages)] / BOX_SCALE
        # Rounding undoes the error of scaling, so words that were level in the file still are.
        return np.asarray(scaled.round(6))

    def select(self, indices: Sequence[int]) -> "Document":
        """The same pages with only these words, in this order."""
        return replace(
            self,
            words=tuple(self.words[index] for index in indices),
            boxes=tuple(self.boxes[index] for index in indices),
            word_pages=tuple(self.word_pages[index] for index in indices),
        )


@dataclass(frozen=True, order=True)
class Span:
    label: str
    pieces: tuple[Characters, ...]
    """Usually one. They need not begin or end where words do."""


@dataclass(frozen=True)
class LabelledDocument:
    """Tags are what a tagger learns from. The other labels are what some tasks are scored by."""

    document: Document
    tags: tuple[str, ...]
    """One BIO tag a word."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Each key's value, whether or not the words spell it."""
    answers: tuple[tuple[str, ...], ...] = ()
    """For each question, every accepted answer."""
    spans: tuple[Span, ...] | None = None
    """None if the text was not annotated. On pages, () says that nothing was there to mark."""
    placed: tuple[Entity, ...] | None = None
    """Where `fields` were looked for: the entities of `tags`, which cannot say a part of a word."""
    doubtful: tuple[Entity, ...] = ()
    """Where a field's value may stand, for all we know. They are neither taught nor scored."""
    marked: tuple[str, ...] = ()
    """Those of `fields` whose words a person settled, so that they are never placed anew."""

    @classmethod
    def without_labels(cls, document: Document) -> "LabelledDocument":
        return cls(document, ("O",) * len(document.words))

    @property
    def entities(self) -> Sequence[Entity]:
        return entities_of(self.tags) if self.placed is None else self.placed

    @property
    def has_labels(self) -> bool:
        marked = self.spans is not None or any(tag != "O" for tag in self.tags)
        return marked or bool(self.fields) or any(self.answers)
