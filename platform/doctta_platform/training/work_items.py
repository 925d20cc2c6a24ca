"""What a worker can be asked to do, and what it answers. Importing this does not load torch."""

from dataclasses import dataclass, field

from doctta_platform.filesystem.paths import Layered, StorePath
from doctta_platform.specs.data import OwnData, Split
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.methods import AdaptSettings
from doctta_platform.specs.settings import BackboneSettings, SourceSettings, WordOrder
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.registry import TASKS
from doctta_platform.tasks.task import Task


@dataclass(frozen=True)
class Evidence:
    """What to gather for a verdict, besides a validation score and the target's predictions."""

    augmented: bool = False
    checked_on: Split | None = None
    matching: RunFolder | None = None
    """The run whose matched values a model's own are held against, in place of `augmented`."""
    on_reviewed: bool = False

    @classmethod
    def of(cls, spec: JobSpec, matching: RunFolder | None = None) -> "Evidence":
        """Labelled documents that a user names to validate by are a check set too."""
        data, label_free = spec.data, spec.select == "label-free"
        checked_on: Split | None = None
        if isinstance(data, OwnData) and (data.check or (data.validation and label_free)):
            checked_on = "check" if data.check else "validation"
        referee = matching if label_free else None
        return cls(label_free and not matching, checked_on, referee, spec.has_corrections)

    @property
    def is_label_free(self) -> bool:
        return bool(self.augmented or self.matching)


@dataclass(frozen=True)
class TrainSource:
    run: RunFolder
    backbone: BackboneSettings
    tags: tuple[str, ...]
    settings: SourceSettings
    seed: int
    encoder_files: StorePath | None = None
    """Of an encoder that is not on the hub."""
    task: Task = TASKS["entities"]
    fields: Fields = field(default_factory=dict)
    model: Layered | None = None
    """A stored model to go on from, instead of the pretrained encoder."""


@dataclass(frozen=True)
class Adapt:
    """Adapt a model to the target, then evaluate it."""

    run: RunFolder
    model: Layered
    settings: AdaptSettings
    seed: int
    give_up_under: tuple[float, ...] = ()
    """For each epoch, the validation score below which the run stops after it."""
    encoder_files: StorePath | None = None
    saves_model: bool = True
    evidence: Evidence = Evidence()
    with_reviewed: bool = False
    matching: RunFolder | None = None
    """The run whose matched values it learns, if its method does."""


@dataclass(frozen=True)
class MatchTemplates:
    """Find the target's templates, and write the values that they give as its predictions."""

    run: RunFolder
    model: Layered
    with_reviewed: bool = False


@dataclass(frozen=True)
class Evaluate:
    """Score a model on the validation split, and write its predictions for the target."""

    run: RunFolder
    model: Layered
    word_order: WordOrder | None = None
    evidence: Evidence = Evidence()
    decodes_fields: bool = False
    """Even if the model has no decoder, so that a trial gains nothing by having one."""


WorkItem = TrainSource | MatchTemplates | Adapt | Evaluate


@dataclass(frozen=True)
class RunProgress:
    done: float = 0.0
    scores: tuple[float, ...] = ()
    """On the validation split, after each epoch so far."""
