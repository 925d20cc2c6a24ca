"""Which settings to try next."""

from collections.abc import Iterable

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from doctta_platform.selection.trials import Trial
from doctta_platform.specs.job import Interval, Params, SearchSettings, Space
from doctta_platform.specs.settings import DocTTASettings


def propose(search: SearchSettings, seed: int, number: int, history: Iterable[Trial]) -> Params:
    """Optuna's TPE choice for this trial.

    It depends on the arguments alone, so a resumed search goes on exactly as an unbroken one
    would, with no sampler state to store.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = _distributions(search.space)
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


def _distributions(space: Space) -> dict[str, BaseDistribution]:
    distributions: dict[str, BaseDistribution] = {}
    for key, axis in sorted(space.items()):
        if not isinstance(axis, Interval):
            distributions[key] = CategoricalDistribution(axis)
        elif DocTTASettings.model_fields[key].annotation is int:
            distributions[key] = IntDistribution(int(axis.low), int(axis.high), log=axis.log)
        else:
            distributions[key] = FloatDistribution(axis.low, axis.high, log=axis.log)
    return distributions
