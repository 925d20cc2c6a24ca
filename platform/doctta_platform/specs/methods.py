"""Each method's settings, what it may see, and what a sweep searches for it.

A default is the paper's wherever the paper gives one. The losses are in `methods/`.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from doctta_platform.specs.settings import (
    AnyCase,
    LoopSettings,
    MaskingSettings,
    Real,
    Schedule,
    Settings,
    Whole,
)

Start = Annotated[Literal["source", "pretrained"], AnyCase]

_RATES = {"low": 1e-5, "high": 5e-5, "log": True}
_ENTROPIES = {"low": 0.3, "high": 2.0}
_DIVERSITIES = [0.0, 0.1, 1.0]


class AdaptSettings(Settings):
    sees_source: ClassVar[bool] = False
    """Whether it trains on the source's labelled pages."""
    sees_target_labels: ClassVar[bool] = False
    learns_reviewed: ClassVar[bool] = False
    """Whether it can take a few labelled pages beside the unlabelled ones."""
    learns_matches: ClassVar[bool] = False
    """Whether it trains on the values that the target's templates give. That takes fields."""
    needs_classes_for: ClassVar[str] = ""
    """What it does that takes a fixed set of classes, which question answering lacks."""
    space: ClassVar[dict[str, Any]] = {}
    openings: ClassVar[list[dict[str, float]]] = []
    """Points of that space that a search tries first."""

    @property
    def total_epochs(self) -> int:
        return 0

    @property
    def starts_pretrained(self) -> bool:
        return False

    @property
    def rank(self) -> int:
        """Of the adapter that it trains, or 0."""
        return 0


class TrainingSettings(AdaptSettings, LoopSettings):
    space: ClassVar[dict[str, Any]] = {"learning_rate": _RATES, "batch_size": [4, 8, 16]}

    adapter_rank: Whole = Field(default=0, ge=0, le=256)
    """Above 0, train a low-rank adapter, which is stored and served as the difference alone."""

    @property
    def total_epochs(self) -> int:
        return self.epochs

    @property
    def rank(self) -> int:
        return self.adapter_rank


class WithSourceSettings(TrainingSettings):
    """A step takes `batch_size` examples of each domain; an epoch covers the larger domain."""

    sees_source = True

    start: Start = "source"
    """From `pretrained` weights, loop settings that no preset or job gives are the source's."""

    @property
    def starts_pretrained(self) -> bool:
        return self.start == "pretrained"


class SourceOnlySettings(AdaptSettings):
    pass


class BatchNormSettings(AdaptSettings):
    pass


class TrainOnTargetSettings(TrainingSettings):
    sees_target_labels = True
    space: ClassVar[dict[str, Any]] = {}

    epochs: Whole = Field(default=8, ge=0, le=10_000)
    schedule: Schedule = "linear"


class AugmentingSettings(TrainingSettings):
    learns_reviewed = True

    train_word_embeddings: bool = False
    schedule: Schedule = "linear"
    misread_share: Real = Field(default=0.05, ge=0, le=1)
    """The share of letters and digits that are replaced in training."""
    box_jitter: Real = Field(default=0.1, ge=0, le=10)
    """The deviation by which boxes' edges are moved in training, in word heights."""
    mask_share: Real = Field(default=0.1, ge=0, lt=1)
    """The share of tokens that are hidden in training."""


class SteadySettings(AugmentingSettings):
    space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 1e-5, "high": 1e-4, "log": True},
        "prior_reach": {"low": 0.0, "high": 3.0},
    }
    openings: ClassVar[list[dict[str, float]]] = [{"learning_rate": 5e-5, "prior_reach": 1.0}]

    prior_reach: Real = Field(default=1.0, ge=0)
    """The most, in nats, that a tag's logit is moved toward the source's mix of tags."""
    keep_above: Real = Field(default=0.8, ge=0, le=1)
    """Accepted, and has no effect: every word is taught."""


class TemplatesSettings(AugmentingSettings):
    learns_matches = True
    space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 5e-5, "high": 3e-4, "log": True},
        "least_confidence": {"low": 0.2, "high": 0.8},
    }
    openings: ClassVar[list[dict[str, float]]] = [{"learning_rate": 2e-4, "least_confidence": 0.4}]

    epochs: Whole = Field(default=4, ge=0, le=10_000)
    """By default, for your own data, enough to go through 200 documents."""
    batch_size: Whole = Field(default=2, ge=1, le=4096)
    learning_rate: Real = Field(default=2e-4, gt=0)
    new_layer_boost: Real = Field(default=5.0, gt=0)
    misread_share: Real = Field(default=0.02, ge=0, le=1)
    least_confidence: Real = Field(default=0.4, ge=0, le=1)
    """A matched value that is less sure is left out of the loss."""
    replay_share: Real = Field(default=0.25, ge=0, le=10)
    """Source documents in an epoch for each of the target's, if the store has them."""
    empty_window_share: Real = Field(default=0.15, gt=0, le=1)
    """Of the windows that hold no value, the share that an epoch trains on."""
    cpu_bfloat16: bool = True
    """Take the steps in bfloat16, if the processor has it."""


class DocTTASettings(TrainingSettings, MaskingSettings):
    space: ClassVar[dict[str, Any]] = TrainingSettings.space | {
        "entropy_threshold": _ENTROPIES,
        # The paper's weight is 1. It pulls toward uniform tags, which few documents have.
        "diversity_weight": _DIVERSITIES,
    }

    keep_by: Annotated[Literal["entropy", "confidence", "both"], AnyCase] = "entropy"
    """Which of the two thresholds a pseudo-label must pass."""
    entropy_threshold: Real = Field(default=1.5, ge=0)
    """The paper's gamma, in nats: a word keeps its pseudo-label up to this entropy."""
    confidence_threshold: Real = Field(default=0.95, ge=0, le=1)
    pseudo_label_weight: Real = Field(default=1.0, ge=0)
    diversity_weight: Real = Field(default=1.0, ge=0)
    """The weight of the loss that pulls the mean prediction toward uniform."""
    hide_masked: bool = True
    """As in the paper, no token attends to one that was picked for MVLM."""


class DocUDASettings(WithSourceSettings, DocTTASettings):
    space: ClassVar[dict[str, Any]] = {
        "entropy_threshold": _ENTROPIES,
        "diversity_weight": _DIVERSITIES,
    }


class TentSettings(TrainingSettings):
    weight_decay: Real = Field(default=0.0, ge=0)


class ShotSettings(TrainingSettings):
    needs_classes_for = "labels words by their distance to each class's centroid"
    space: ClassVar[dict[str, Any]] = TrainingSettings.space | {"diversity_weight": _DIVERSITIES}

    pseudo_label_weight: Real = Field(default=0.3, ge=0)
    """SHOT's beta."""
    diversity_weight: Real = Field(default=1.0, ge=0)


class ShotUdaSettings(WithSourceSettings, ShotSettings):
    space: ClassVar[dict[str, Any]] = ShotSettings.space


class AdaContrastSettings(TrainingSettings):
    needs_classes_for = "lets neighbouring words vote on each word's class"
    space: ClassVar[dict[str, Any]] = ShotSettings.space

    mask_share: Real = Field(default=0.15, ge=0, lt=1)
    """The share of tokens that each of the two strong views corrupts."""
    neighbours: Whole = Field(default=10, ge=1)
    memory_size: Whole = Field(default=16_384, ge=1, le=1_000_000)
    """Words that are kept to vote and to be contrasted with."""
    momentum: Real = Field(default=0.999, ge=0, le=1)
    temperature: Real = Field(default=0.07, gt=0)
    diversity_weight: Real = Field(default=1.0, ge=0)


class DannSettings(WithSourceSettings):
    domain_weight: Real = Field(default=1.0, ge=0)
    """What the reversed gradient's scale rises to."""


class CdanSettings(DannSettings):
    needs_classes_for = "shows its discriminator each feature times each class's probability"


class ReliabilitySettings(TrainingSettings):
    space: ClassVar[dict[str, Any]] = {
        "learning_rate": _RATES,
        "reliable_under": {"low": 0.01, "high": 0.3, "log": True},
    }

    weight_decay: Real = Field(default=0.0, ge=0)
    reliable_under: Real = Field(default=0.1, ge=0, le=1)
    """The paper's theta: an entropy as a share of the greatest possible. At 1, all is reliable."""


class SelfAdapterSettings(ReliabilitySettings):
    stages: Whole = Field(default=3, ge=1, le=100)
    """Times that the training model's part of the memory is renewed."""
    epochs: Whole = Field(default=4, ge=0, le=10_000)
    """In each stage."""
    batch_size: Whole = Field(default=1, ge=1, le=4096)

    @property
    def total_epochs(self) -> int:
        return self.stages * self.epochs


class SloughingSettings(SelfAdapterSettings):
    sloughs: Whole = Field(default=3, ge=1, le=100)
    """Stages after Self-Adapter's, each from the source weights."""
    slough_under: Real = Field(default=0.01, ge=0, le=1)
    """Their stricter theta."""

    @property
    def total_epochs(self) -> int:
        return (self.stages + self.sloughs) * self.epochs


class SctSettings(ReliabilitySettings):
    needs_classes_for = "trains its heads on single words, each with a class"

    batch_size: Whole = Field(default=4, ge=1, le=4096)
    """Words in one optimiser step."""
    schedule: Schedule = "inverse"


METHODS: dict[str, type[AdaptSettings]] = {
    "source-only": SourceOnlySettings,
    "bn": BatchNormSettings,
    "tent": TentSettings,
    "shot": ShotSettings,
    "adacontrast": AdaContrastSettings,
    "sct": SctSettings,
    "self-adapter": SelfAdapterSettings,
    "sloughing": SloughingSettings,
    "doctta": DocTTASettings,
    "steady": SteadySettings,
    "templates": TemplatesSettings,
    "dann": DannSettings,
    "cdan": CdanSettings,
    "shot-uda": ShotUdaSettings,
    "docuda": DocUDASettings,
    "train-on-target": TrainOnTargetSettings,
}
