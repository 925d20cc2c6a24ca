"""One piece of a job's work in the store: its folder, and its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from doctta_platform.filesystem.paths import StorePath, children
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.fields.decoder import FieldDecoding
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.metrics import Counts
from doctta_platform.templates.summary import PileSummary

OUT_OF_MEMORY = "out of GPU memory"
OUT_OF_HOST_MEMORY = "out of memory"
WORKER_LOST = "its worker died"
View = Literal["predictions", "disturbed", "reviewed"]
"""Of the target as it is, or as `models.augmentation` makes it; or of the reviewed split."""


@dataclass(frozen=True)
class RunFolder:
    """Where one work item leaves its files."""

    path: StorePath
    check_fence: Callable[[], None] = field(default=lambda: None, compare=False)
    """Raises if the work item is no longer wanted. Called before each write."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def model(self) -> StorePath:
        return self.path / "model"

    @property
    def checkpoint(self) -> StorePath:
        return self.path / "checkpoint.safetensors"

    def predictions_part(self, rank: int, view: View = "predictions") -> StorePath:
        return self.path / f"{view}-{rank:03d}.parquet"

    def predictions(self, view: View = "predictions") -> list[StorePath]:
        return [self.path / name for name in children(self.path) if name.startswith(f"{view}-")]


@dataclass(frozen=True)
class ValueMarks:
    """All but the last are of a model that has fields."""

    validation: ValueScores | None = None
    expected: dict[str, Counts] | None = None
    """For some of the target's documents, by the matcher's chances."""
    unmatched: dict[str, int] = field(default_factory=dict)
    """How often the target has each label that is no single field, which `expected` misses."""
    rules: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For the documents of `expected`: how many of the rules each keeps, and how many there are."""
    reviewed: list[dict[str, Counts]] = field(default_factory=list)
    """By field or label, for each corrected document that the job teaches."""


@dataclass(frozen=True)
class RunResult:
    validation_f1: float | None = None
    """The task's main metric, which for question answering is ANLS. None with no such split."""
    tag_shares: dict[str, float] = field(default_factory=dict)
    """The share of the target's words that got each tag."""
    epochs: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's mean losses and, where it was measured, its `validation` score."""
    failure: str | None = None
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    """The same losses at finer steps, each with its `epoch` as a fraction."""
    checked: list[dict[str, Counts]] = field(default_factory=list)
    """By label, for each document of the check set in the order of their ids."""
    calibration: Calibration | None = None
    values: ValueMarks = ValueMarks()
    decoder: dict[str, FieldDecoding] = field(default_factory=dict)
    """Where the run had to fit one for a stored model."""
    pile: PileSummary | None = None
    """Of a run that matched the target's templates."""


def validation_scores(epochs: Iterable[dict[str, float]]) -> list[float]:
    return [epoch["validation"] for epoch in epochs if "validation" in epoch]
