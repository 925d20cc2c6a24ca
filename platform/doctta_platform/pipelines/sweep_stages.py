"""The part of a sweep that runs on Ray: source model, search and verdict.

Nothing here reads the target's labels. Every stage first looks in the store for its own result.
"""

from dataclasses import dataclass
from pathlib import Path

from doctta_platform.cluster.pool import Pool
from doctta_platform.cluster.tuning import Search
from doctta_platform.filesystem.paths import Layered, local_folder
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.pipelines.steps import (
    evaluate_source,
    once,
    run_trials,
    score_version,
    source_version,
)
from doctta_platform.progress import Progress
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import ORACLE, Baseline, Decision, decide
from doctta_platform.specs.data import OwnData
from doctta_platform.store.files import key_of
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.models import Provenance
from doctta_platform.store.trials import Trial, best_trial
from doctta_platform.training.work_items import Evaluate


@dataclass(frozen=True)
class SweepStages:
    plan: SweepPlan
    pool: Pool
    scratch: Path
    progress: Progress

    def run(self) -> Conclusion:
        plan, job, pool = self.plan, self.plan.job, self.pool
        version = source_version(plan, pool, self.progress)
        source_model = plan.model.layers_of(version)
        plan.model.replace_serving(None, version)
        source = evaluate_source(plan, source_model, pool, self.progress)
        run_trials(
            [Search(plan.spec, job, source_model, source, plan.encoder_files, job.run("source"))],
            pool,
            self.scratch,
            self.progress,
        )

        self.progress.stage("Choosing the model")
        best = best_trial(job.trials())
        if (
            plan.splits.has_boxes
            and plan.splits.task.survives_reordering
            and not isinstance(plan.spec.data, OwnData)
        ):
            once(Evaluate(job.run("source-geometric"), source_model, "geometric"), job, pool)
            if best:
                adapted: Layered = (own := job.trial_run(best.number).model)
                if plan.spec.trial_settings(best.params).rank:
                    adapted = (plan.model.folder_of(version), own)
                once(Evaluate(job.run("adapted-geometric"), adapted, "geometric"), job, pool)
        candidate = Candidate.of(job.run("source"), source.validation_f1, source.checked)
        decision, saved = self._decide(best, Baseline(version, candidate))
        return Conclusion(
            verdict="promoted" if decision.serve == "trial" else "kept-source",
            reason=decision.reason,
            source_version=version,
            source_objective=source.validation_f1,
            best_trial=best.number if best else None,
            adapted_version=saved,
        )

    def _decide(self, best: Trial | None, source: Baseline) -> tuple[Decision, int | None]:
        """Also carries the decision out, and gives the version that the trial was saved as."""
        plan, model, rule = self.plan, self.plan.model, self.plan.spec.select
        if plan.spec.adapt.sees_target_labels:
            return ORACLE, None
        new = None
        if best:
            run = plan.job.trial_run(best.number)
            new = best.number, Candidate.of(run, best.objective, best.checked)
        while True:
            number = model.serving() or source.version
            serving = source if number == source.version else score_version(plan, number, self.pool)
            decision = decide(new, source, serving, rule, plan.unit)
            if plan.tenant.promotes_by_hand():
                decision = decision.left_to_a_person()
            # A team can check a model on its own pages, so it gets one even if that does not serve.
            save = decision.save_trial or isinstance(plan.spec.data, OwnData)
            saved = self._publish(best, source.version) if best and save else None
            if saved == serving.version:
                # We promoted it ourselves, and were interrupted before we could say so.
                decision = decide(new, source, source, rule, plan.unit)
            chosen = {"trial": saved, "source": source.version}.get(decision.serve)
            # If someone promoted another version meanwhile, ours has to beat that one too.
            if chosen is None or model.replace_serving(serving.version, chosen):
                return decision, saved

    def _publish(self, trial: Trial, parent: int) -> int:
        plan = self.plan
        adapt = plan.spec.trial_settings(trial.params).model_dump(mode="json")
        check = isinstance(plan.spec.data, OwnData) and plan.spec.data.check
        provenance = Provenance(
            kind="adapted",
            recipe=key_of(plan.job.id, trial.number),
            job=plan.job.id,
            parent=parent,
            data=plan.fingerprints(),
            settings=plan.settings("backbone", "method")
            | {"adapt": adapt}
            | ({"check": check} if check else {}),
            seed=plan.spec.seed,
            metrics=plan.metrics(trial.objective),
        )
        with local_folder(plan.job.trial_run(trial.number).model) as files:
            return plan.model.publish(files, provenance).version
