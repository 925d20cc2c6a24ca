"""The part of a sweep that runs on Ray: source model, search and verdict.

Nothing here reads the target's labels. Every stage first looks in the store for its own result.
"""

from dataclasses import dataclass
from pathlib import Path

from doctta_platform.cluster.pool import Pool
from doctta_platform.cluster.tuning import Search, run_search
from doctta_platform.errors import JobFailedError
from doctta_platform.selection.trials import Trial, best_trial
from doctta_platform.selection.verdict import Scored, decide
from doctta_platform.store.files import key_of
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.models import Provenance
from doctta_platform.training.orders import Assess, Order, Outcome, TrainSource
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.sweep_plan import SweepPlan


@dataclass(frozen=True)
class SweepStages:
    plan: SweepPlan
    pool: Pool
    scratch: Path
    progress: Progress

    def run(self) -> Conclusion:
        plan, job = self.plan, self.plan.job
        source_version = self._source_version()
        source_model = plan.model.verified_folder(source_version)
        plan.model.replace_serving(None, source_version)

        self.progress.stage("Scoring the source model")
        source = self._once(Assess(job.run("source"), source_model))
        self.progress.note(f"Source model: {source.validation_f1:.1f} F1 on the validation split")
        self._search(source_model, source)

        self.progress.stage("Choosing the model")
        best = best_trial(job.trials())
        self._once(Assess(job.run("source-geometric"), source_model, "geometric"))
        if best:
            adapted = job.trial_run(best.number).model
            self._once(Assess(job.run("adapted-geometric"), adapted, "geometric"))
        return self._conclude(best, Scored(source_version, source.validation_f1 or 0.0))

    def _source_version(self) -> int:
        plan, spec = self.plan, self.plan.spec
        if stored := plan.stored_source():
            owner, version = stored
            self.progress.note(f"Reusing the source model, {owner.name} version {version.version}")
            if owner == plan.model:
                return version.version
            files = owner.verified_folder(version.version)
            return plan.model.publish(files, version.provenance).version

        self.progress.stage("Training the source model")
        run = plan.job.run("source-training")
        order = TrainSource(run, spec.backbone, plan.splits.tags(), spec.source, spec.seed)
        with self.pool.watched(lambda done: self.progress.advance(done.get(run.name, 0.0))):
            outcome = self._once(order)
        provenance = Provenance(
            kind="source",
            recipe=plan.source_recipe,
            job=plan.job.id,
            parent=None,
            data={split: plan.fingerprints()[split] for split in ("train", "validation")},
            settings=plan.settings("backbone", "source"),
            seed=spec.seed,
            metrics={"validation_f1": outcome.validation_f1 or 0.0},
        )
        return plan.model.publish(run.model, provenance).version

    def _search(self, source_model: Path, source: Outcome) -> None:
        job, wanted = self.plan.job, self.plan.spec.search.trials
        announced = {trial.number for trial in job.trials()}
        if announced:
            self.progress.note(f"Going on after {len(announced)} of {wanted} trials")

        def show(running: dict[str, float]) -> None:
            for trial in job.trials(except_numbers=announced):
                announced.add(trial.number)
                self.progress.note(f"Trial {trial.number}: {_describe(trial)}")
            done = (len(announced) + sum(running.values())) / wanted
            self.progress.advance(min(done, 1.0), f"{len(announced)}/{wanted} trials")

        self.progress.stage("Searching")
        with self.pool.watched(show):
            run_search(Search(self.plan.spec, job, source_model, source, self.pool), self.scratch)
        show({})

    def _conclude(self, best: Trial | None, source: Scored) -> Conclusion:
        model = self.plan.model
        while True:
            serving = self._score(model.serving() or source.version, source)
            decision = decide(best, source, serving)
            saved = self._publish(best, source.version) if best and decision.save_trial else None
            if saved == serving.version:
                # We promoted it ourselves, and were interrupted before we could say so.
                decision = decide(best, source, source)
            chosen = {"trial": saved, "source": source.version}.get(decision.serve)
            # If someone promoted another version meanwhile, ours has to beat that one too.
            if chosen is None or model.replace_serving(serving.version, chosen):
                return Conclusion(
                    verdict="promoted" if decision.serve == "trial" else "kept-source",
                    reason=decision.reason,
                    source_version=source.version,
                    source_objective=source.f1,
                    best_trial=best.number if best else None,
                    adapted_version=saved,
                )

    def _score(self, version: int, source: Scored) -> Scored:
        if version == source.version:
            return source
        plan = self.plan
        run, files = plan.job.run(f"version-{version}"), plan.model.verified_folder(version)
        outcome = self._once(Assess(run, files, plan.spec.backbone.word_order))
        return Scored(version, outcome.validation_f1 or 0.0, plan.validation_pages_seen_by(version))

    def _publish(self, trial: Trial, parent: int) -> int:
        plan = self.plan
        adapt = plan.spec.trial_settings(trial.params).model_dump(mode="json")
        provenance = Provenance(
            kind="adapted",
            recipe=key_of(plan.job.id, trial.number),
            job=plan.job.id,
            parent=parent,
            data=plan.fingerprints(),
            settings=plan.settings("backbone", "method") | {"adapt": adapt},
            seed=plan.spec.seed,
            metrics={"validation_f1": trial.objective or 0.0},
        )
        return plan.model.publish(plan.job.trial_run(trial.number).model, provenance).version

    def _once(self, order: Order) -> Outcome:
        outcome = self.plan.job.outcome(order.run) or self.pool.carry_out(order)
        if outcome.failure:
            raise JobFailedError(f"{order.run.name}: {outcome.failure}")
        self.plan.job.record_outcome(order.run, outcome)
        return outcome


def _describe(trial: Trial) -> str:
    if trial.status == "finished":
        return f"{trial.objective:.1f} F1 on the validation split"
    return f"{trial.status}: {trial.note}"
