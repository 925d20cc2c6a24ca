"""What a worker can be asked to do, and what it answers. Importing this does not load torch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from doctta_platform.specs.data import OwnData
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.methods import AdaptSettings
from doctta_platform.specs.settings import BackboneSettings, SourceSettings, WordOrder
from doctta_platform.specs.tasks import Task
from doctta_platform.storage.paths import Layered, StorePath, children
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.metrics import Tally

OUT_OF_MEMORY = "out of GPU memory"
OUT_OF_HOST_MEMORY = "out of memory"
WORKER_LOST = "its worker died"

Split = Literal["train", "validation", "target", "labelled-target", "check", "reviewed"]
"""`target` has no labels. Only train-on-target is given the same documents with them."""

View = Literal["predictions", "disturbed"]
"""Of the target as it is, or as `models.disturbance` makes it."""


@dataclass(frozen=True)
class Evidence:
    """What to gather for a verdict, besides a validation score and the target's predictions."""

    disturbed: bool = False
    checked_on: Split | None = None

    @classmethod
    def of(cls, spec: JobSpec) -> "Evidence":
        """Labelled documents that a user names to validate by are a check set too."""
        data, disturbed = spec.data, spec.select == "label-free"
        if isinstance(data, OwnData) and (data.check or (data.validation and disturbed)):
            return cls(disturbed, "check" if data.check else "validation")
        return cls(disturbed)


@dataclass(frozen=True)
class RunFolder:
    """Where one order leaves its files."""

    path: StorePath
    check_fence: Callable[[], None] = field(default=lambda: None, compare=False)
    """Raises if the order is no longer wanted. Called before each write."""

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
class TrainSource:
    run: RunFolder
    backbone: BackboneSettings
    tags: tuple[str, ...]
    settings: SourceSettings
    seed: int
    encoder_files: StorePath | None = None
    """Of an encoder that is not on the hub."""
    task: Task = "entities"
    fields: Fields = field(default_factory=dict)
    model: Layered | None = None
    """A stored model to go on from, instead of the pretrained encoder."""


@dataclass(frozen=True)
class Adapt:
    """Adapt a model to the target, then assess it."""

    run: RunFolder
    model: Layered
    settings: AdaptSettings
    seed: int
    give_up_under: float = 0.0
    """Stop after an epoch whose validation score is below this."""
    encoder_files: StorePath | None = None
    saves_model: bool = True
    evidence: Evidence = Evidence()
    with_reviewed: bool = False


@dataclass(frozen=True)
class Assess:
    """Score a model on the validation split, and write its predictions for the target."""

    run: RunFolder
    model: Layered
    word_order: WordOrder | None = None
    evidence: Evidence = Evidence()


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
    checked: list[dict[str, Tally]] = field(default_factory=list)
    """By label, for each document of the check set in the order of their ids."""
    calibration: Calibration | None = None
