"""Which settings to try next."""

import math
from collections.abc import Iterable
from random import Random

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from doctta_platform.selection.trials import Trial
from doctta_platform.specs.methods import AdaptSettings, DocTTASettings
from doctta_platform.specs.search import Interval, Params, SearchSettings, Space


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
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = _distributions(search.space, settings)
    sampler = optuna.samplers.TPESampler(
        seed=hash((seed, number)) % 2**32, n_startup_trials=search.random_trials
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in history:
        # A failure scores zero: left out, its settings would look unexplored and be tried again.
        value = trial.objective if trial.status in ("finished", "stopped") else 0.0
        study.add_trial(
            optuna.trial.create_trial(params=trial.params, distributions=distributions, value=value)
        )
    return study.ask(distributions).params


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
