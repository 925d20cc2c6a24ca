"""Entity F1, from counts that add up across documents and workers."""

from collections.abc import Collection
from dataclasses import dataclass

from doctta_platform.documents.tags import Entity


@dataclass(frozen=True)
class EntityCounts:
    correct: int = 0
    predicted: int = 0
    true: int = 0

    @classmethod
    def compare(cls, predicted: Collection[Entity], true: Collection[Entity]) -> "EntityCounts":
        """An entity is correct when its label and all its words match."""
        return cls(len(set(predicted) & set(true)), len(predicted), len(true))

    def __add__(self, other: "EntityCounts") -> "EntityCounts":
        return EntityCounts(
            self.correct + other.correct, self.predicted + other.predicted, self.true + other.true
        )

    @property
    def f1(self) -> float:
        """Micro-averaged, from 0 to 100."""
        return 200 * self.correct / max(self.predicted + self.true, 1)
