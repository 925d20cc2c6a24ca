"""A job's data: its stored splits, and any model that it starts from."""

from dataclasses import dataclass, field
from typing import Annotated, cast

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from doctta_platform.documents.tags import tag_set
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.data import DataSettings, OwnData, Split
from doctta_platform.specs.fields import Fields
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.metrics import METRICS
from doctta_platform.tasks.registry import StoredTask


@dataclass(frozen=True)
class Start:
    """A stored model that a job starts from."""

    model: Model
    version: ModelVersion
    config: ModelConfig

    @classmethod
    def of(cls, model: Model, number: int) -> "Start":
        return cls(model, model.version(number), ModelConfig.load(model.verified_folder(number)))

    def address(self) -> tuple[str, int, str]:
        return self.model.name, self.version.version, self.version.provenance.recipe


def _open_start(address: tuple[str, int, str], info: ValidationInfo) -> Start:
    (name, number, recipe), models = address, _tenant_of(info).models
    # If the model was a shared one, by now only the tenant's own copy may be left.
    for model in (models.named(name), *models.shared(), *models.own()):
        if version := model.made_by(recipe):
            return Start.of(model, version.version)
    raise UserError(f"the job starts from {name} version {number}, which is no longer there")


def _open_shards(address: str, info: ValidationInfo) -> ShardSet:
    try:
        return ShardSet.open(_tenant_of(info).store / address)
    except FileNotFoundError:
        raise UserError(
            "some of the job's data is no longer there, such as a shared model's validation"
            " split; run its command again, with --validation if need be"
        ) from None


def _tenant_of(info: ValidationInfo) -> Tenant:
    assert info.context
    return cast(Tenant, info.context["tenant"])


# A plan stores these by their addresses, and opens them again when it is read.
_Start = Annotated[Start, PlainValidator(_open_start), PlainSerializer(Start.address)]
_Shards = Annotated[
    ShardSet, PlainValidator(_open_shards), PlainSerializer(lambda one: one.address)
]


@dataclass(frozen=True)
class Splits:
    datasets: tuple[_Shards, _Shards, _Shards]
    """Train, validation and target. Of a tenant's own data, any of them may be empty."""
    labels: tuple[str, ...]
    """From the source's pages alone. Question answering has none."""
    has_boxes: bool
    has_images: bool
    notes: tuple[str, ...]
    task: StoredTask
    fields: Fields = field(default_factory=dict)
    trains: bool = True
    """Off, the model to start from is the source model as it is."""
    start: _Start | None = None
    pictures: str | None = None
    """The dataset that keeps the images of the target's pages."""
    pile: tuple[str, ...] = ()
    """The datasets that the target is from."""
    handed_over: dict[Split, _Shards] = field(default_factory=dict)
    """Any `check` and `reviewed` split."""
    check_name: Annotated[str | None, Field(exclude=True)] = None
    """The check split's dataset, which a job need not have named. It is copied to the spec."""

    @property
    def train(self) -> ShardSet:
        return self.datasets[0]

    @property
    def validation(self) -> ShardSet:
        return self.datasets[1]

    @property
    def target(self) -> ShardSet:
        return self.datasets[2]

    def by_name(self) -> dict[Split, ShardSet]:
        return {
            "train": self.train,
            "validation": self.validation,
            "target": self.target,
            **self.handed_over,
        }

    def describe(self) -> list[str]:
        counts = ", ".join(_describe(*item) for item in self.by_name().items() if item[1].shards)
        labels = f". Labels: {', '.join(self.labels)}" if self.labels else ""
        return [*self.notes, f"Documents: {counts}{labels}"]

    def target_has_labels(self) -> bool:
        """Whether there is anything to score it by."""
        documents = self.target.labelled_documents(images=False)
        return any(METRICS[self.task.metric](one, (), "given").true for one in documents)

    def tags(self) -> tuple[str, ...]:
        return tag_set(self.labels) if self.labels else ()


def dataset_name(data: DataSettings | OwnData, split: Split) -> str:
    return f"{data.benchmark}-{split}"


def _describe(split: Split, shard_set: ShardSet) -> str:
    blank = shard_set.summary.blank_documents
    return f"{shard_set.summary.documents} {split}" + (
        f" ({blank} blank, skipped)" if blank else ""
    )
