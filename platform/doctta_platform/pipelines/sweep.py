"""The main job, which `adapt` is too, with one trial."""

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import worker_pool
from doctta_platform.pipelines import steps
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.search import search
from doctta_platform.pipelines.sweep_report import summarise_sweep, write_sweep_report
from doctta_platform.pipelines.trial import Study
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import ORACLE, Baseline, Decision, decide
from doctta_platform.specs.data import OwnData
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.trials import Trial, best_trial
from doctta_platform.training.pool import Pool


def sweep(plan: Plan, attempt: Attempt) -> SweepSummary:
    """Runs what is left of the job. A finished one is only reported again."""
    job, model, conclusion = plan.job, plan.model, plan.job.conclusion()
    for line in plan.splits.describe():
        attempt.note(line)

    if plan.needs_workers():
        # Prepare: workers, which are not given the target's labels.
        with worker_pool(plan.demand(), attempt) as pool:
            # Train the source model, or find it.
            version = steps.source_version(plan, pool, attempt)
            model.replace_serving(None, version)
            files = model.layers_of(version)
            study = Study(plan, files, steps.evaluate_source(plan, files, pool, attempt))

            # Search.
            search([study], pool, attempt)
            best = best_trial(job.trials())

            # Judge and publish. A verdict on the same trial stands: it may have been rolled back.
            if not (conclusion and conclusion.is_about(best)):
                attempt.stage("Choosing the model")
                weights = study.weights_of(best, pool) if best else None
                steps.evaluate_in_geometric_order(plan, version, weights, pool)
                source = Baseline(version, study.source_candidate())
                decision, saved = _judge_and_publish(plan, best, source, pool)
                conclusion = Conclusion(
                    verdict="promoted" if decision.serve == "trial" else "kept-source",
                    reason=decision.reason,
                    source_version=version,
                    source_objective=study.source.validation_f1,
                    best_trial=best.number if best else None,
                    adapted_version=saved,
                )
                job.conclude(conclusion)
    job.drop_all_weights()

    # Report. Every choice is made and stored, so the target's labels may now be read.
    assert conclusion
    summary = summarise_sweep(plan, conclusion)
    write_sweep_report(plan, summary)
    return summary


def _judge_and_publish(
    plan: Plan, best: Trial | None, source: Baseline, pool: Pool
) -> tuple[Decision, int | None]:
    """Gives the version that the trial was saved as. It starts over if another is promoted."""
    model, rule, unit = plan.model, plan.spec.select, plan.task.unit
    if plan.spec.adapt.sees_target_labels:
        return ORACLE, None
    new = None
    if best:
        run = plan.job.trial_run(best.number)
        new = best.number, Candidate.of(run, best.objective, best.checked)
    while True:
        number = model.serving() or source.version
        serving = source if number == source.version else steps.score_version(plan, number, pool)
        decision = decide(new, source, serving, rule, unit)
        if plan.tenant.promotes_by_hand():
            decision = decision.left_to_a_person()
        # A team can check a model on its own pages, so it gets one even if that does not serve.
        save = decision.save_trial or isinstance(plan.spec.data, OwnData)
        saved = steps.publish_trial(plan, best, source.version) if best and save else None
        if saved == serving.version:
            # We promoted it ourselves, and were interrupted before we could say so.
            decision = decide(new, source, source, rule, unit)
        chosen = {"trial": saved, "source": source.version}.get(decision.serve)
        if chosen is None or model.replace_serving(serving.version, chosen):
            return decision, saved
