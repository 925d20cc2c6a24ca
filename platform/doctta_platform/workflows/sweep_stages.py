"""The part of a sweep that runs on Ray: source model, search and verdict.

Nothing here reads the target's labels. Every stage first looks in the store for its own result.
"""

from dataclasses import dataclass
from pathlib import Path

from doctta_platform.cluster.pool import Pool
from doctta_platform.cluster.tuning import Search
from doctta_platform.selection.trials import Trial, best_trial
from doctta_platform.selection.verdict import Scored, decide
from doctta_platform.store.files import key_of
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.models import Provenance
from doctta_platform.training.orders import Assess
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.stages import assess_source, once, run_trials, source_version
from doctta_platform.workflows.sweep_plan import SweepPlan


@dataclass(frozen=True)
class SweepStages:
    plan: SweepPlan
    pool: Pool
    scratch: Path
    progress: Progress

    def run(self) -> Conclusion:
        plan, job, pool = self.plan, self.plan.job, self.pool
        version = source_version(plan, pool, self.progress)
        source_model = plan.model.verified_folder(version)
        plan.model.replace_serving(None, version)
        source = assess_source(plan, source_model, pool, self.progress)
        run_trials(
            [Search(plan.spec, job, source_model, source)], pool, self.scratch, self.progress
        )

        self.progress.stage("Choosing the model")
        best = best_trial(job.trials())
        if plan.splits.has_boxes and plan.spec.data.task != "qa":
            once(Assess(job.run("source-geometric"), source_model, "geometric"), job, pool)
            if best:
                adapted = job.trial_run(best.number).model
                once(Assess(job.run("adapted-geometric"), adapted, "geometric"), job, pool)
        return self._conclude(best, Scored(version, source.validation_f1 or 0.0))

    def _conclude(self, best: Trial | None, source: Scored) -> Conclusion:
        model, unit = self.plan.model, self.plan.unit
        oracle = self.plan.spec.adapt.sees_target_labels
        while True:
            serving = self._score(model.serving() or source.version, source)
            decision = decide(best, source, serving, unit, oracle)
            saved = self._publish(best, source.version) if best and decision.save_trial else None
            if saved == serving.version:
                # We promoted it ourselves, and were interrupted before we could say so.
                decision = decide(best, source, source, unit)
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
        outcome = once(Assess(run, files, plan.spec.backbone.word_order), plan.job, self.pool)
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
            metrics=plan.metrics(trial.objective),
        )
        return plan.model.publish(plan.job.trial_run(trial.number).model, provenance).version
