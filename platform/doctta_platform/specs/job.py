"""A sweep job: its data, its source model, what is searched, and on what hardware."""

from typing import Annotated, Any, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from doctta_platform.errors import UserError
from doctta_platform.specs.data import DATA_KINDS, DataSettings, OwnData
from doctta_platform.specs.fields import Fields, LocaleName
from doctta_platform.specs.methods import METHODS, AdaptSettings
from doctta_platform.specs.names import Name, checked_name
from doctta_platform.specs.rules import DEFAULT_RULE, Rule
from doctta_platform.specs.search import Params, SearchSettings
from doctta_platform.specs.settings import (
    AnyCase,
    BackboneSettings,
    LoopSettings,
    Settings,
    SourceSettings,
    Whole,
)

NEEDS_FIELDS = "templates is for a model with fields of one value each; declare some, or use steady"


class ResourceSettings(Settings):
    """How the work is spread. None of it changes what one trial computes."""

    workers_per_trial: Whole = Field(default=1, ge=1)
    """Several workers share each batch through DDP."""
    concurrent_trials: Whole | None = Field(default=None, ge=1)
    """At most this many at once. By default, as many as there are GPUs for, or one on CPUs."""
    trials_per_gpu: Whole = Field(default=1, ge=1, le=16)
    """A small model leaves most of a GPU idle."""
    token_budget: Whole = Field(default=4096, ge=16)
    """Tokens that a worker takes at once. A larger batch is accumulated, with the same loss.

    A pretrained layout model pads its windows to the longest, and that padding counts.

    A model with `backbone.bottleneck` takes its whole batch at once, for the batch norm.
    """


class JobSpec(Settings):
    """Made by `load_job`, which has checked the method's and the benchmark's names."""

    name: str
    """The job's name, and that of the model which it makes."""
    method: str
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    source_seed: Whole | None = Field(default=None, ge=0, lt=2**32)
    """The source model's seed, if not `seed`: one source model can then serve several seeds."""
    data: SerializeAsAny[DataSettings | OwnData]
    from_model: Name | None = None
    """A stored model to start from, which brings its own backbone. With `data.source` it is
    trained further first."""
    from_version: Whole | None = Field(default=None, ge=1)
    """By default the one that serves or, to adapt it, the one that it was adapted from."""
    fields: Fields = {}  # noqa: RUF012 - pydantic copies it
    """For labels whose values should come back normalised."""
    locale: LocaleName | None = None
    """For each field that names none."""
    rules: tuple[str, ...] = Field(default=(), fail_fast=True, exclude_if=lambda rules: not rules)
    """Such as `net + tax = total`. They join those of the dataset and of the model."""
    backbone: BackboneSettings = BackboneSettings()
    source: SourceSettings = SourceSettings()
    adapt: SerializeAsAny[AdaptSettings] = Field(default={}, validate_default=True)
    search: SearchSettings
    select: Annotated[Rule, AnyCase] = DEFAULT_RULE
    """How trials are ranked, and what counts as evidence for promoting the best."""
    resources: ResourceSettings = ResourceSettings()

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        try:
            return checked_name(name, "job")
        except UserError as error:
            raise ValueError(str(error)) from None

    @field_validator("data", mode="before")
    @classmethod
    def _as_its_benchmarks(cls, data: Any) -> Any:
        if isinstance(data, DataSettings | OwnData):
            return data
        if not isinstance(data, dict):
            raise ValueError("should be keys with values")
        return DATA_KINDS[data["benchmark"]].model_validate(data)

    @field_validator("adapt", mode="before")
    @classmethod
    def _as_its_methods(cls, given: Any, info: ValidationInfo) -> AdaptSettings:
        kind = METHODS[info.data["method"]]
        settings = kind.model_validate(given)
        if settings.starts_pretrained and "source" in info.data:
            loop = info.data["source"].model_dump(include=set(LoopSettings.model_fields))
            return kind.model_validate(loop | settings.model_dump(exclude_unset=True))
        return settings

    @field_validator("search", mode="before")
    @classmethod
    def _over_its_methods_settings(cls, search: Any, info: ValidationInfo) -> SearchSettings:
        return SearchSettings.model_validate(search, context=METHODS[info.data["method"]])

    @model_validator(mode="after")
    def _has_a_model_to_start_from(self) -> Self:
        if not isinstance(self.data, OwnData):
            if self.from_model:
                raise ValueError("from_model needs your own data: name it in data.target")
        elif not (self.data.source or self.from_model):
            raise ValueError("name labelled documents in data.source, or a model in from_model")
        return self

    @model_validator(mode="after")
    def _method_is_defined_here(self) -> Self:
        if problem := self.misfit():
            raise ValueError(problem)
        return self

    def misfit(self) -> str | None:
        """Why the method cannot run on this task or backbone."""
        if self.data.task == "qa" and self.adapt.needs_classes_for:
            able = (name for name, kind in METHODS.items() if not kind.needs_classes_for)
            return (
                f"{self.method} is not defined for question answering: it"
                f" {self.adapt.needs_classes_for}, and an answer is a position, not a class."
                f" Use {', '.join(able)}"
            )
        if self.has_corrections and not self.adapt.learns_reviewed:
            return f"{self.method} cannot learn from reviewed pages; use templates or steady"
        lacks_fields = isinstance(self.data, DataSettings) and not self.data.has_fields
        if self.adapt.learns_matches and lacks_fields:
            return NEEDS_FIELDS
        if self.adapt.rank and self.adapt.starts_pretrained:
            return "an adapter is a difference from the source model; set adapt.start=source"
        if self.method == "bn" and not self.backbone.bottleneck:
            return "bn needs a batch norm to re-estimate; train with backbone.bottleneck set to 768"
        return None

    @property
    def has_corrections(self) -> bool:
        return isinstance(self.data, OwnData) and self.data.has_corrections

    @property
    def seed_of_source(self) -> int:
        return self.seed if self.source_seed is None else self.source_seed

    def as_job_file(self) -> dict[str, Any]:
        """Every setting, with the searched ones under `search.space` only."""
        left_out = {"adapt": set(self.search.space)}
        if isinstance(self.data, OwnData) and "task" not in self.data.model_fields_set:
            left_out["data"] = {"task"}
        return self.model_dump(mode="json", exclude=left_out)

    def trial_settings(self, params: Params) -> AdaptSettings:
        return self.adapt.model_validate(self.adapt.model_dump() | params)
