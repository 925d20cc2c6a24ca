"""A search on Ray Tune. A Tune trial only relays its settings to a warm worker group."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from ray import tune
from ray.tune.search import Searcher

from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.cluster.pool import RayPool
from doctta_platform.errors import JobFailedError, cause_of
from doctta_platform.training.pool import OnEpoch, Pool

Config = dict[str, Any]

# A relay only waits, so it books no CPU; but Tune insists that a trial book something.
_RELAY_RESOURCES = {"memory": 2.0**20}


class Trials(Protocol):
    def __len__(self) -> int:
        """Those not yet begun."""

    def next(self, running: Iterable[Config]) -> Config | None:
        """None while the next one must wait for one that is running."""

    def run(self, config: Config, pool: Pool, on_epoch: OnEpoch) -> dict[str, Any]:
        """Records the trial, and gives its metrics."""


def run_on_tune(trials: Trials, pool: RayPool) -> None:
    def relay(config: Config) -> None:
        def report(epoch: int, score: float) -> None:
            tune.report({"epoch": epoch, "validation": score})

        tune.report(trials.run(config, pool, report))

    resources = tune.PlacementGroupFactory(
        [_RELAY_RESOURCES], bundle_label_selector=[on_this_node()]
    )
    results = tune.Tuner(
        tune.with_resources(relay, resources),
        tune_config=tune.TuneConfig(
            search_alg=_StatelessSearcher(trials),
            num_samples=len(trials),
            max_concurrent_trials=pool.concurrency,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name="search",
            storage_path=str(pool.scratch),
            verbose=0,
            failure_config=tune.FailureConfig(fail_fast=True),
        ),
    ).fit()
    for error in results.errors:
        raise JobFailedError(cause_of(getattr(error, "cause", error)))


class _StatelessSearcher(Searcher):
    """Unlike Ray's `OptunaSearch`, it has nothing to save: the store has the trials."""

    def __init__(self, trials: Trials) -> None:
        super().__init__(metric="validation", mode="max")
        self._trials = trials
        self._running: dict[str, Config] = {}

    def suggest(self, trial_id: str) -> Config | None:
        if config := self._trials.next(self._running.values()):
            self._running[trial_id] = config
        return config

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._running.pop(trial_id, None)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
