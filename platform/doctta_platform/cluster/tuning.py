"""The search on Ray Tune. A Tune trial only relays its settings to a warm crew."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from doctta_platform.cluster.pool import Pool
from doctta_platform.errors import JobFailedError
from doctta_platform.selection.trials import judge_trial
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.search import Params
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
    label: str = ""
    saves_models: bool = True

    def missing(self) -> list[int]:
        done = {trial.number for trial in self.job.trials()}
        return [number for number in range(1, self.spec.search.trials + 1) if number not in done]


def run_searches(searches: Sequence[Search], pool: Pool, scratch: Path) -> None:
    """Run the trials that the jobs do not have yet, and record each as it ends."""
    missing = [(index, number) for index, one in enumerate(searches) for number in one.missing()]
    if not missing:
        return
    start_in = Path.cwd()

    def relay(config: dict[str, Any]) -> None:
        search = searches[config["search"]]
        tune.report(_run_trial(search, config["number"], config["params"], pool, start_in))

    results = tune.Tuner(
        tune.with_resources(relay, tune.PlacementGroupFactory([_RELAY_RESOURCES])),
        tune_config=tune.TuneConfig(
            search_alg=_OptunaFromStore(searches, missing, pool.crews),
            num_samples=len(missing),
            max_concurrent_trials=pool.crews,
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
    if any(search.missing() for search in searches):
        raise JobFailedError("Ray Tune stopped before the last trial")


def _run_trial(
    search: Search, number: int, params: Params, pool: Pool, start_in: Path
) -> dict[str, Any]:
    spec, settings = search.spec, search.spec.trial_settings(params)
    floor = (search.source.validation_f1 or 0) - spec.search.stop_below
    # A model that starts from pretrained weights is bound to be behind at first.
    floor = 0.0 if settings.starts_pretrained else floor
    # One seed for all trials: they then differ by their settings, not by their luck.
    run, saves = search.job.trial_run(number), search.saves_models
    order = Adapt(run, search.source_model, settings, spec.seed, floor, start_in, saves)
    trial = judge_trial(number, params, pool.carry_out(order), search.source, settings.total_epochs)
    search.job.record_trial(trial)
    return {"objective": trial.objective or 0.0, "status": trial.status}


class _OptunaFromStore(Searcher):
    """Unlike Ray's `OptunaSearch`, it keeps no state but the job's trial records."""

    def __init__(
        self, searches: Sequence[Search], missing: list[tuple[int, int]], at_once: int
    ) -> None:
        super().__init__(metric="objective", mode="max")
        self._searches, self._missing, self._at_once = searches, list(missing), at_once

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        from doctta_platform.selection.search import propose

        # A trial learns from a fixed set of earlier ones, whichever happens to finish first.
        index, number = self._missing[0]
        spec, job = self._searches[index].spec, self._searches[index].job
        known = max(number - self._at_once, 0)
        history = [trial for trial in job.trials() if trial.number <= known]
        if len(history) < known:
            return None
        self._missing.pop(0)
        params = propose(spec.search, spec.seed, number, history, type(spec.adapt))
        return {"search": index, "number": number, "params": params}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The trial has recorded itself."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
