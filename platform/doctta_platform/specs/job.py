"""A sweep job: its data, its source model, what is searched, and on what hardware."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from doctta_platform.errors import UserError
from doctta_platform.specs.names import checked_name
from doctta_platform.specs.settings import (
    AnyCase,
    BackboneSettings,
    DocTTASettings,
    Real,
    Settings,
    SourceSettings,
    Whole,
)
from doctta_platform.specs.validation import describe_mistake

Value = bool | int | float | str
Params = dict[str, Value]


class SplitFiles(Settings):
    """Text files of document ids, one a line."""

    train: str
    validation: str
    target: str


class DataSettings(Settings):
    benchmark: Annotated[Literal["funsd"], AnyCase] = "funsd"
    folder: str | None = None
    """A folder in FUNSD's layout. Without it: `DOCTTA_DATA`, else a download of `url`."""
    url: str = "https://guillaumejaume.github.io/FUNSD/dataset.zip"
    sha256: str = "c31735649e4f441bcbb4fd0f379574f7520b42286e80b01d80b445649d54761f"
    """What the download must hash to."""
    target_pages: Whole = Field(default=50, ge=1)
    """This many pages with the fewest words are the target."""
    validation_pages: Whole = Field(default=10, ge=1)
    development_pages: Whole = Field(default=0, ge=0)
    """Above 0, the target is set aside and this many of the sparsest training pages replace it."""
    split_files: SplitFiles | None = None
    """Name the three splits' documents instead of splitting by rule."""

    @model_validator(mode="after")
    def _one_way_of_splitting(self) -> Self:
        if self.split_files and self.development_pages:
            raise ValueError("give split_files or development_pages, not both")
        return self


class Interval(Settings):
    low: Real
    high: Real
    log: bool = False

    @model_validator(mode="after")
    def _is_searchable(self) -> Self:
        if self.low > self.high:
            raise ValueError("low may not be above high")
        if self.log and self.low <= 0:
            raise ValueError("a log interval needs low above 0")
        return self


Space = dict[str, Interval | tuple[Value, ...]]


class SearchSettings(Settings):
    trials: Whole = Field(default=8, ge=1, le=10_000)
    random_trials: Whole = Field(default=4, ge=0)
    """Trials drawn at random before Optuna starts to follow the results."""
    space: Space = Field(
        default={
            "learning_rate": {"low": 1e-5, "high": 5e-5, "log": True},
            "batch_size": [4, 8, 16],
            "entropy_threshold": {"low": 0.3, "high": 2.0},
            "diversity_weight": [0.0, 0.1, 1.0],
        },
        validate_default=True,
    )
    """For keys of `adapt`: an interval, or a list of choices."""
    stop_below: Real = Field(default=5.0, gt=0)
    """A trial stops once its validation F1 is this far under the source's. 100 never stops one."""

    @model_validator(mode="before")
    @classmethod
    def _one_trial_if_nothing_varies(cls, settings: Any) -> Any:
        space = settings.get("space") if isinstance(settings, dict) else None
        if isinstance(space, dict) and all(axis is None for axis in space.values()):
            return settings | {"trials": 1}
        return settings

    @field_validator("space", mode="before")
    @classmethod
    def _every_value_is_a_valid_setting(cls, space: Any) -> Any:
        if not isinstance(space, dict):
            return space
        return {key: _axis(key, axis) for key, axis in space.items() if axis is not None}


def _axis(key: str, axis: Any) -> Interval | tuple[Value, ...]:
    def as_setting(value: Any) -> Any:
        return getattr(DocTTASettings.model_validate({key: value}), key)

    if key not in DocTTASettings.model_fields:
        raise ValueError(f"{key} is not one of {', '.join(DocTTASettings.model_fields)}")
    try:
        if isinstance(axis, dict | Interval):
            interval = Interval.model_validate(axis)
            if type(as_setting(interval.low)) not in (int, float):
                raise ValueError(f"{key} needs a list of choices, not an interval")
            as_setting(interval.high)
            return interval
        choices = axis if isinstance(axis, list | tuple) else [axis]
        if not choices:
            raise ValueError(f"{key} has no choices")
        return tuple(dict.fromkeys(map(as_setting, choices)))
    except ValidationError as error:
        raise ValueError(f"{key}: {describe_mistake(error).removeprefix(f'{key}: ')}") from None


class ResourceSettings(Settings):
    """How the work is spread. None of it changes what one trial computes."""

    workers_per_trial: Whole = Field(default=1, ge=1)
    """Several workers share each batch through DDP."""
    concurrent_trials: Whole | None = Field(default=None, ge=1)
    """At most this many at once. By default, as many as there are GPUs for, or one on CPUs."""
    trials_per_gpu: Whole = Field(default=1, ge=1, le=16)
    """A small model leaves most of a GPU idle."""
    token_budget: Whole = Field(default=4096, ge=16)
    """Tokens that a worker takes at once. A larger batch is accumulated, with the same loss."""


class JobSpec(Settings):
    name: str
    """The job's name, and that of the model which it makes."""
    method: Annotated[Literal["doctta"], AnyCase] = "doctta"
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    data: DataSettings = DataSettings()
    backbone: BackboneSettings = BackboneSettings()
    source: SourceSettings = SourceSettings()
    adapt: DocTTASettings = DocTTASettings()
    search: SearchSettings = SearchSettings()
    resources: ResourceSettings = ResourceSettings()

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        try:
            return checked_name(name, "job")
        except UserError as error:
            raise ValueError(str(error)) from None

    def as_job_file(self) -> dict[str, Any]:
        """Every setting, with the searched ones under `search.space` only."""
        return self.model_dump(mode="json", exclude={"adapt": set(self.search.space)})

    def trial_settings(self, params: Params) -> DocTTASettings:
        return DocTTASettings.model_validate(self.adapt.model_dump() | params)
