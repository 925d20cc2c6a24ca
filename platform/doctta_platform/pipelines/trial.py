"""A search's trials: which settings come next, and one trial from its settings to its record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import Layered, StorePath, children
from doctta_platform.pipelines.plan import Plan
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.trials import floors_by_epoch, judge_trial
from doctta_platform.selection.verdict import compare
from doctta_platform.specs.search import Params
from doctta_platform.store.runs import RunFolder, RunResult
from doctta_platform.store.trials import Trial
from doctta_platform.training.pool import OnEpoch, Pool
from doctta_platform.training.work_items import Adapt, Evidence


@dataclass(frozen=True)
class Study:
    """The trials of one cell, which all start from the same source model."""

    plan: Plan
    source_model: Layered
    source: RunResult
    matching: RunFolder | None = None

    @property
    def evidence(self) -> Evidence:
        return Evidence.of(self.plan.spec, self.matching)

    def missing(self) -> list[int]:
        done = set(self.plan.job.trial_numbers())
        return [
            number for number in range(1, self.plan.spec.search.trials + 1) if number not in done
        ]

    def run(self, number: int, params: Params, known: int, pool: Pool, on_epoch: OnEpoch) -> Trial:
        """It is pruned by the first `known` trials."""
        item, job = self._work_item(number, params), self.plan.job
        # One that starts from pretrained weights, or learns new templates, may well be behind.
        if not (item.settings.starts_pretrained or item.matching):
            earlier = (trial for trial in job.trials() if trial.number <= known)
            search, epochs = self.plan.spec.search, item.settings.total_epochs
            floors = floors_by_epoch(search, self.source.validation_f1, earlier, epochs)
            item = replace(item, give_up_under=floors)
        result = pool.run_watched(item, on_epoch)
        trial = judge_trial(number, params, result, self.source, item.settings.total_epochs)
        if item.evidence.is_label_free and not result.failure:
            new = Candidate.of(item.run, trial.objective, trial.checked, trial.values)
            comparison = compare(new, self.source_candidate())
            trial = replace(trial, lead=comparison.lead, objection=comparison.objection())
        job.record_trial(trial)
        return trial

    def source_candidate(self) -> Candidate:
        run, source = self.plan.baseline.job.run("source"), self.source
        return Candidate.of(run, source.validation_f1, source.checked, source.values)

    def weights_of(self, trial: Trial, pool: Pool) -> StorePath:
        """A job drops them when it concludes. Unless they were published, the seed gives them."""
        if version := self.plan.model.made_by(self.plan.recipe_of(trial)):
            return self.plan.model.files_of(version)
        item = self._work_item(trial.number, trial.params)
        # Of a trial that was taken over, what is there may be an interrupted attempt's part.
        is_whole = not trial.ran_in and children(item.run.model)
        if not is_whole and (failure := pool.run(item).failure):
            raise JobFailedError(f"{item.run.name}: {failure}")
        return item.run.model

    def _work_item(self, number: int, params: Params) -> Adapt:
        plan, spec = self.plan, self.plan.spec
        settings = spec.trial_settings(params)
        return Adapt(
            plan.job.trial_run(number),
            self.source_model,
            settings,
            # One seed for all trials: they then differ by their settings, not by their luck.
            spec.seed,
            encoder_files=plan.encoder_files,
            saves_model=plan.command != "compare",
            evidence=self.evidence,
            matching=self.matching if settings.learns_matches else None,
            with_reviewed=spec.has_corrections,
        )


class TrialQueue:
    """The trials that the store lacks. It keeps no other state, so a resumed search is the same."""

    def __init__(self, studies: Sequence[Study], at_once: int) -> None:
        self._studies, self._at_once = studies, at_once
        self._waiting = [(n, number) for n, one in enumerate(studies) for number in one.missing()]

    def __len__(self) -> int:
        return len(self._waiting)

    def next(self, running: Iterable[dict[str, Any]] = ()) -> dict[str, Any] | None:
        from doctta_platform.selection.search import propose

        if not self._waiting:
            return None
        # A trial learns from a fixed set of earlier ones, whichever happens to finish first.
        study, number = self._waiting[0]
        known = max(number - self._at_once, 0)
        if any(one["study"] == study and one["number"] <= known for one in running):
            return None
        del self._waiting[0]
        spec, job = self._studies[study].plan.spec, self._studies[study].plan.job
        history = [trial for trial in job.trials() if trial.number <= known]
        params = propose(spec.search, spec.seed, number, history, type(spec.adapt))
        params = job.settle_params(number, params)
        return {"study": study, "number": number, "params": params, "known": known}

    def run(
        self, config: dict[str, Any], pool: Pool, on_epoch: OnEpoch = lambda epoch, score: None
    ) -> dict[str, Any]:
        study = self._studies[config["study"]]
        trial = study.run(config["number"], config["params"], config["known"], pool, on_epoch)
        return {"validation": trial.objective or 0.0, "merit": trial.merit, "status": trial.status}
