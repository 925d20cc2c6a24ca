"""What a worker can be asked to do, and what it answers. Importing this does not load torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from doctta_platform.specs.fields import Fields
from doctta_platform.specs.methods import AdaptSettings
from doctta_platform.specs.settings import BackboneSettings, SourceSettings, WordOrder
from doctta_platform.specs.tasks import Task

OUT_OF_MEMORY = "out of GPU memory"

Split = Literal["train", "validation", "target", "labelled-target"]
"""`target` has no labels. Only train-on-target is given the same documents with them."""


@dataclass(frozen=True)
class RunFolder:
    """Where one order leaves its files."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def predictions_part(self, rank: int) -> Path:
        return self.path / f"predictions-{rank:03d}.parquet"

    def predictions(self) -> list[Path]:
        return sorted(self.path.glob("predictions-*.parquet"))


@dataclass(frozen=True)
class TrainSource:
    run: RunFolder
    backbone: BackboneSettings
    tags: tuple[str, ...]
    settings: SourceSettings
    seed: int
    start_in: Path = field(default_factory=Path.cwd)
    """Where the user is, and so where a relative encoder folder starts; workers are elsewhere."""
    task: Task = "entities"
    fields: Fields = field(default_factory=dict)
    model: Path | None = None
    """A stored model to go on from, instead of the pretrained encoder."""


@dataclass(frozen=True)
class Adapt:
    """Adapt a model to the target, then assess it."""

    run: RunFolder
    model: Path
    settings: AdaptSettings
    seed: int
    give_up_under: float = 0.0
    """Stop after an epoch whose validation score is below this."""
    start_in: Path = field(default_factory=Path.cwd)
    saves_model: bool = True


@dataclass(frozen=True)
class Assess:
    """Score a model on the validation split, and write its predictions for the target."""

    run: RunFolder
    model: Path
    word_order: WordOrder | None = None


Order = TrainSource | Adapt | Assess


@dataclass(frozen=True)
class Outcome:
    validation_f1: float | None = None
    """The task's main metric, which for question answering is ANLS. None with no such split."""
    tag_shares: dict[str, float] = field(default_factory=dict)
    """The share of the target's words that got each tag."""
    epochs: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's mean losses."""
    failure: str | None = None
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    """The same losses at finer steps, each with its `epoch` as a fraction."""
