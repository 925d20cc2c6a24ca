"""What differs from one task to another: encoding, head, decoding, metric and result.

Importing a task does not load torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import regex
from numpy.typing import NDArray

from doctta_platform.documents.document import Document, LabelledDocument, Question
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.text import WORDS
from doctta_platform.specs.fields import Fields, FieldSettings
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric, TaskName, unit_of
from doctta_platform.tasks.findings import Findings
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.windows.window import EncodedDocument, Window

if TYPE_CHECKING:
    from doctta_platform.tasks.heads import Head

Scores = NDArray[np.float32]
"""One window's logits: [positions, choices]."""
Mark = tuple[str, float]
"""The label that a found entity counts under, and how right it is, from 0 to 1."""


@dataclass(frozen=True)
class Task(ABC):
    name: ClassVar[TaskName]
    metric: ClassVar[Metric]
    second_metric: ClassVar[Metric | None] = None
    """A sweep reports it too."""
    takes_questions: ClassVar[bool] = False
    """Then it has no labels or fields: it chooses among a window's words, not among classes."""
    survives_reordering: ClassVar[bool] = False
    """Whether its labels still hold when a page's words are put in geometric order."""
    labels_are_fields: ClassVar[bool] = False
    """Each label is a key of a result's `fields`, declared or not."""
    writes_anafora: ClassVar[bool] = False
    words: ClassVar[regex.Pattern[str]] = WORDS
    """How plain text is split."""

    transformers_class: ClassVar[str]
    transformers_pipeline: ClassVar[str]

    def __str__(self) -> str:
        return self.name

    def value_fields(self, declared: Fields, labels: Sequence[str]) -> Fields:
        """All that a result has under `fields`."""
        return dict.fromkeys(labels if self.labels_are_fields else (), FieldSettings()) | declared

    # Encoding

    def prepare(self, document: Document, questions: Sequence[str] = ()) -> Document:
        """As a model of this task reads it for a prediction."""
        return replace(document, questions=())

    def prepare_labelled(
        self, labelled: LabelledDocument, questions: Sequence[str] = ()
    ) -> LabelledDocument:
        """The same for a job or a score, with labels that still fit its words."""
        return labelled

    @abstractmethod
    def examples(
        self, document: Document, passages: int
    ) -> Iterator[tuple[int, int, Question | None]]:
        """What to cut into windows: an example's number, a passage's, and any question."""

    @abstractmethod
    def with_targets(
        self,
        windows: Sequence[Window],
        labelled: LabelledDocument,
        order: list[int],
        number_of: Callable[[str], int | None],
    ) -> Iterator[Window]:
        """Those that have something to teach. `number_of` gives a tag's output of the head."""

    # Head and decoding

    @abstractmethod
    def head(self) -> "Head": ...

    @abstractmethod
    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        """If `strict`, the head has learnt to begin each entity with a B- tag."""

    # Metric

    @property
    def unit(self) -> str:
        return unit_of(self.metric)

    @abstractmethod
    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        """Each found entity's mark, if it can be marked; and the label of each true one."""

    @abstractmethod
    def true_entities(self, labelled: LabelledDocument, rule: WordOrder) -> list[Entity]:
        """The words that a perfect model would give."""

    # Result

    @abstractmethod
    def result(self, document: Document, prediction: Prediction, labels: Sequence[str]) -> Findings:
        """What a user is given."""
