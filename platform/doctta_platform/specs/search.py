"""What a sweep searches, and for how long."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from doctta_platform.specs.methods import AdaptSettings, DocTTASettings
from doctta_platform.specs.settings import AnyCase, Real, Settings, Whole
from doctta_platform.specs.validation import describe_mistake

Value = bool | int | float | str
Params = dict[str, Value]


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
    """Validate it with the method's settings class as the context; DocTTA's is assumed."""

    space: Space = {}  # noqa: RUF012 - pydantic copies it
    """For keys of `adapt`: an interval, or a list of choices."""
    sampler: Annotated[Literal["tpe", "grid"], AnyCase] = "tpe"
    """Optuna's TPE, or every combination of the choices in a seeded order."""
    trials: Whole = Field(default=8, ge=1, le=10_000, validate_default=True)
    random_trials: Whole = Field(default=4, ge=0)
    """Trials drawn at random before TPE starts to follow the results."""
    stop_below: Real = Field(default=5.0, gt=0)
    """A trial stops once it validates this far under the source model. 100 never stops one."""
    prune: bool = True
    """Also stop a trial that validates a point under both the source and most earlier trials."""

    @field_validator("space", mode="before")
    @classmethod
    def _every_value_is_a_valid_setting(cls, space: Any, info: ValidationInfo) -> Any:
        if not isinstance(space, dict):
            return space
        kind = info.context or DocTTASettings
        return {key: _axis(kind, key, axis) for key, axis in space.items() if axis is not None}

    @field_validator("trials")
    @classmethod
    def _no_more_than_there_is_to_try(cls, trials: int, info: ValidationInfo) -> int:
        space = info.data.get("space")
        if info.data.get("sampler") != "grid":
            return trials if space else 1
        axes = (axis for axis in (space or {}).values() if isinstance(axis, tuple))
        return min(trials, math.prod(map(len, axes)))

    @model_validator(mode="after")
    def _a_grid_has_only_choices(self) -> Self:
        for key, axis in self.space.items():
            if self.sampler == "grid" and isinstance(axis, Interval):
                raise ValueError(f"a grid needs a list for {key}; give one, or set sampler to tpe")
        return self


def _axis(kind: type[AdaptSettings], key: str, axis: Any) -> Interval | tuple[Value, ...]:
    def as_setting(value: Any) -> Any:
        return getattr(kind.model_validate({key: value}), key)

    if key not in kind.model_fields:
        raise ValueError(f"{key} is not one of {', '.join(kind.model_fields) or 'its settings'}")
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
