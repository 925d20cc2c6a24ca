"""The search on Ray Tune. A Tune trial only relays its settings to a warm crew."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from doctta_platform.cluster.pool import Pool
from doctta_platform.errors import JobFailedError
from doctta_platform.selection.trials import judge_trial
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.jobs import Job
from doctta_platform.training.orders import Adapt, Outcome

# A relay only waits, so it books no CPU; but Tune insists that a trial book something.
_RELAY_RESOURCES = {"memory": 2.0**20}


@dataclass(frozen=True)
class Search:
    spec: JobSpec
    job: Job
    source_model: Path
    source: Outcome
    pool: Pool


def run_search(search: Search, scratch: Path) -> None:
    """Run the trials that the job does not have yet, and record each as it ends."""
    done = {trial.number for trial in search.job.trials()}
    missing = [number for number in range(1, search.spec.search.trials + 1) if number not in done]
    if not missing:
        return

    def relay(config: dict[str, Any]) -> None:
        tune.report(_run_trial(search, config))

    results = tune.Tuner(
        tune.with_resources(relay, tune.PlacementGroupFactory([_RELAY_RESOURCES])),
        tune_config=tune.TuneConfig(
            search_alg=_OptunaFromStore(search, missing),
            num_samples=len(missing),
            max_concurrent_trials=search.pool.crews,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name="search",
            storage_path=str(scratch),
            verbose=0,
            failure_config=tune.FailureConfig(fail_fast=True),
        ),
    ).fit()
    for error in results.errors:
        cause = getattr(error, "cause", error)
        raise JobFailedError(str(cause).strip().splitlines()[0])
    if len(search.job.trials()) < search.spec.search.trials:
        raise JobFailedError("Ray Tune stopped before the last trial")


def _run_trial(search: Search, config: dict[str, Any]) -> dict[str, Any]:
    spec, number, params = search.spec, config["number"], config["params"]
    settings = spec.trial_settings(params)
    floor = (search.source.validation_f1 or 0) - spec.search.stop_below
    # One seed for all trials: they then differ by their settings, not by their luck.
    order = Adapt(search.job.trial_run(number), search.source_model, settings, spec.seed, floor)
    outcome = search.pool.carry_out(order)
    trial = judge_trial(number, params, outcome, search.source, settings.epochs)
    search.job.record_trial(trial)
    return {"objective": trial.objective or 0.0, "status": trial.status}


class _OptunaFromStore(Searcher):
    """Unlike Ray's `OptunaSearch`, it keeps no state but the job's trial records."""

    def __init__(self, search: Search, numbers: list[int]) -> None:
        super().__init__(metric="objective", mode="max")
        self._search, self._numbers = search, list(numbers)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        from doctta_platform.selection.search import propose

        # A trial learns from a fixed set of earlier ones, whichever happens to finish first.
        number, spec = self._numbers[0], self._search.spec
        known = max(number - self._search.pool.crews, 0)
        history = [trial for trial in self._search.job.trials() if trial.number <= known]
        if len(history) < known:
            return None
        self._numbers.pop(0)
        return {"number": number, "params": propose(spec.search, spec.seed, number, history)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The trial has recorded itself."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
