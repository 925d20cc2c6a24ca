"""Which settings to try next, and which of them mattered."""

import math
import warnings
from collections.abc import Iterable, Sequence
from random import Random

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from doctta_platform.specs.methods import AdaptSettings, DocTTASettings
from doctta_platform.specs.search import Interval, Params, SearchSettings, Space, Value
from doctta_platform.store.trials import Trial

_TRIALS_TO_RANK = 4
_FAILED = -150.0
_MOST_DRAWS = 20
"""For a point that is new. The second half of them are random."""


def propose(
    search: SearchSettings,
    seed: int,
    number: int,
    history: Iterable[Trial],
    settings: type[AdaptSettings] = DocTTASettings,
) -> Params:
    """Optuna's TPE choice for this trial, or the grid's next point.

    It depends on the arguments alone, so a resumed search goes on exactly as an unbroken one
    would, with no sampler state to store.
    """
    if search.sampler == "grid":
        return _grid_point(search.space, seed, number)
    distributions = _distributions(search.space, settings)
    for opening in settings.openings[number - 1 : number]:
        if opening.keys() == search.space.keys() and all(
            _admits(axis, opening[key]) for key, axis in search.space.items()
        ):
            return {key: opening[key] for key in distributions}
    history = list(history)
    tried = [trial.params for trial in history]
    # Among choices TPE soon repeats its best point, and one seed would then give the same model.
    for draw in range(_MOST_DRAWS):
        sampler = optuna.samplers.TPESampler(
            seed=(hash((seed, number)) + draw) % 2**32,
            n_startup_trials=search.random_trials if draw < _MOST_DRAWS // 2 else number,
        )
        params = _study_of(history, distributions, sampler).ask(distributions).params
        if params not in tried:
            break
    return params


def importances(
    search: SearchSettings, trials: Sequence[Trial], settings: type[AdaptSettings]
) -> dict[str, float]:
    """Shares that add up to 1, the largest first. Empty if the trials cannot tell."""
    if len(trials) < _TRIALS_TO_RANK or len({trial.merit for trial in trials}) < 2:
        return {}
    study = _study_of(trials, _distributions(search.space, settings))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        # The usual top tenth of so few trials would be a single one.
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.4)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _study_of(
    trials: Iterable[Trial],
    distributions: dict[str, BaseDistribution],
    sampler: optuna.samplers.BaseSampler | None = None,
) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in trials:
        # Left out, a failure's settings would look unexplored and be tried again.
        value = trial.merit if trial.status in ("finished", "stopped") else None
        study.add_trial(
            optuna.trial.create_trial(
                params=trial.params,
                distributions=distributions,
                value=_FAILED if value is None else value,
            )
        )
    return study


def _admits(axis: Interval | tuple[Value, ...], value: float) -> bool:
    return axis.low <= value <= axis.high if isinstance(axis, Interval) else value in axis


def _grid_point(space: Space, seed: int, number: int) -> Params:
    """In a seeded order, so that fewer trials than points still sample the whole grid."""
    axes = {key: axis for key, axis in sorted(space.items()) if isinstance(axis, tuple)}
    points, random = math.prod(map(len, axes.values())), Random(seed)
    visited: dict[int, None] = {}
    while len(visited) < number:
        visited[random.randrange(points)] = None
    point, params = next(reversed(visited)), {}
    for key, axis in axes.items():
        point, index = divmod(point, len(axis))
        params[key] = axis[index]
    return params


def _distributions(space: Space, settings: type[AdaptSettings]) -> dict[str, BaseDistribution]:
    distributions: dict[str, BaseDistribution] = {}
    for key, axis in sorted(space.items()):
        if not isinstance(axis, Interval):
            distributions[key] = CategoricalDistribution(axis)
        elif settings.model_fields[key].annotation is int:
            distributions[key] = IntDistribution(int(axis.low), int(axis.high), log=axis.log)
        else:
            distributions[key] = FloatDistribution(axis.low, axis.high, log=axis.log)
    return distributions
