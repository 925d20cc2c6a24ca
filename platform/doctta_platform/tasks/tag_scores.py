"""What a tagger says of each word, before anything is decided."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.tags import Entity
from doctta_platform.documents.word_parts import WordParts
from doctta_platform.tasks.predictions import Prediction

_SUREST = 20.0
"""In nats. Past this, float32 cannot tell a probability from 1."""


@dataclass(frozen=True)
class TagScores:
    id: str
    tags: Sequence[str]
    order: list[int]
    """The words that were read. If there are `parts`, they are what is called words here."""
    logs: NDArray[np.float32]  # [order, tags]: log probabilities
    entities: list[Entity]
    """Those of the likeliest sequence of tags."""
    confidences: list[float]
    parts: WordParts | None
    familiarity: float = 1
    """From 0, for a template that the tagger never learnt, to 1."""

    def log_odds(self, label: str) -> NDArray[np.float64]:
        """[order, 2]: that a word begins this label, and that it goes on with it, against neither.

        A head without B- tags begins with I-.
        """
        begins, inside = (
            np.array([tag == f"{mark}-{label}" for tag in self.tags]) for mark in "BI"
        )
        begins_log, inside_log, neither = (
            np.logaddexp.reduce(self.logs[:, which], axis=1, initial=-np.inf, dtype=float)
            for which in (begins if begins.any() else inside, inside, ~(begins | inside))
        )
        odds = np.column_stack([begins_log, inside_log]) - neither[:, None]
        return np.asarray(odds.clip(-_SUREST, _SUREST))

    def text_of(self, entity: Entity) -> str:
        assert self.parts
        return self.parts.document.text_of(entity.words)

    def prediction(self) -> Prediction:
        """The tags as they are."""
        return self.in_words(Prediction(self.id, tuple(self.entities), tuple(self.confidences), 0))

    def in_words(self, found: Prediction) -> Prediction:
        """From entities of parts to those of the file's words."""
        if not (parts := self.parts):
            return Prediction(self.id, found.entities, found.confidences, len(self.order))
        return Prediction(
            self.id,
            tuple(map(parts.in_words, found.entities)),
            found.confidences,
            len({parts.words[part] for part in self.order}),
            tuple(map(parts.in_words, found.alternatives)),
            found.alternative_confidences,
            found.rows,
            self.familiarity,
        )
