"""The search on Ray Tune. A Tune trial only relays its settings to a warm crew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.cluster.pool import Pool
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import Layered, StorePath
from doctta_platform.selection.evidence import Candidate, Comparison
from doctta_platform.selection.trials import judge_trial
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.search import Params
from doctta_platform.store.jobs import Job
from doctta_platform.store.runs import RunFolder, RunResult
from doctta_platform.training.work_items import Adapt, Evidence

# A relay only waits, so it books no CPU; but Tune insists that a trial book something.
_RELAY_RESOURCES = {"memory": 2.0**20}


@dataclass(frozen=True)
class Search:
    spec: JobSpec
    job: Job
    source_model: Layered
    source: RunResult
    encoder_files: StorePath | None
    source_run: RunFolder
    label: str = ""
    saves_models: bool = True

    def missing(self) -> list[int]:
        done = set(self.job.trial_numbers())
        return [number for number in range(1, self.spec.search.trials + 1) if number not in done]


def run_searches(searches: Sequence[Search], pool: Pool, scratch: Path) -> None:
    """Run the trials that the jobs do not have yet, and record each as it ends."""
    missing = [(index, number) for index, one in enumerate(searches) for number in one.missing()]
    if not missing:
        return

    def relay(config: dict[str, Any]) -> None:
        search = searches[config["search"]]
        tune.report(_run_trial(search, config["number"], config["params"], pool))

    resources = tune.PlacementGroupFactory(
        [_RELAY_RESOURCES], bundle_label_selector=[on_this_node()]
    )
    results = tune.Tuner(
        tune.with_resources(relay, resources),
        tune_config=tune.TuneConfig(
            search_alg=_OptunaFromStore(searches, missing, pool.groups),
            num_samples=len(missing),
            max_concurrent_trials=pool.groups,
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


def _run_trial(search: Search, number: int, params: Params, pool: Pool) -> dict[str, Any]:
    spec, settings = search.spec, search.spec.trial_settings(params)
    floor = (search.source.validation_f1 or 0) - spec.search.stop_below
    # A model that starts from pretrained weights is bound to be behind at first.
    floor = 0.0 if settings.starts_pretrained else floor
    # One seed for all trials: they then differ by their settings, not by their luck.
    run = search.job.trial_run(number)
    item = Adapt(
        run,
        search.source_model,
        settings,
        spec.seed,
        floor,
        search.encoder_files,
        search.saves_models,
        Evidence.of(spec),
        with_reviewed=bool(getattr(spec.data, "reviewed", None)),
    )
    outcome = pool.run(item)
    trial = judge_trial(number, params, outcome, search.source, settings.total_epochs)
    if item.evidence.augmented and not outcome.failure:
        baseline = Candidate.of(
            search.source_run, search.source.validation_f1, search.source.checked
        )
        comparison = Comparison.of(Candidate.of(run, trial.objective, trial.checked), baseline)
        trial = replace(trial, lead=comparison.lead, objection=comparison.objection())
    search.job.record_trial(trial)
    return {"objective": trial.merit or 0.0, "status": trial.status}


class _OptunaFromStore(Searcher):
    """Unlike Ray's `OptunaSearch`, it keeps no state but the job's trial records."""

    def __init__(
        self, searches: Sequence[Search], missing: list[tuple[int, int]], at_once: int
    ) -> None:
        super().__init__(metric="objective", mode="max")
        self._searches, self._missing, self._at_once = searches, list(missing), at_once
        self._running: dict[str, tuple[int, int]] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        from doctta_platform.selection.search import propose

        # A trial learns from a fixed set of earlier ones, whichever happens to finish first.
        index, number = self._missing[0]
        spec, job = self._searches[index].spec, self._searches[index].job
        known = max(number - self._at_once, 0)
        # Tune asks many times a second, and each look at the store is a request.
        if any(one == index and other <= known for one, other in self._running.values()):
            return None
        history = [trial for trial in job.trials() if trial.number <= known]
        self._running[trial_id] = self._missing.pop(0)
        params = propose(spec.search, spec.seed, number, history, type(spec.adapt))
        return {"search": index, "number": number, "params": job.settle_params(number, params)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The trial has recorded itself."""
        self._running.pop(trial_id, None)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
