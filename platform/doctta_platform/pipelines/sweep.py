"""The main job, which `adapt` is too, with one trial."""

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import worker_pool
from doctta_platform.pipelines.judging import (
    evaluate_in_geometric_order,
    judge_and_publish,
    serve_with_new_decoder,
)
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.search import search
from doctta_platform.pipelines.source import evaluate_source, match_templates, source_version
from doctta_platform.pipelines.sweep_report import summarise_sweep, write_sweep_report
from doctta_platform.pipelines.trial import Study
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.selection.verdict import Baseline
from doctta_platform.store.files import read_record
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.trials import best_trial


def report_again(plan: Plan) -> None:
    """Of a finished job, from what the store now has of its documents."""
    write_sweep_report(plan, read_record(plan.owner.result_file, SweepSummary))


def sweep(plan: Plan, attempt: Attempt) -> SweepSummary:
    """Runs what is left of the job. A finished one is only reported again."""
    job, model, conclusion = plan.job, plan.model, plan.job.conclusion()
    for line in plan.splits.describe():
        attempt.note(line)

    if plan.needs_workers():
        # Prepare: workers, which are not given the target's labels.
        with worker_pool(plan.demand(), attempt) as pool:
            # Train the source model, or find it.
            version = source_version(plan, pool, attempt)
            model.replace_serving(None, version)
            files = model.layers_of(version)
            matching = match_templates(plan, files, pool, attempt)
            scored = evaluate_source(plan, files, matching, pool, attempt)
            study = Study(plan, files, scored, matching)

            # Search.
            search([study], pool, attempt)
            best = best_trial(job.trials())

            # Judge and publish. A verdict on the same trial stands: it may have been rolled back.
            if not (conclusion and conclusion.is_about(best)):
                attempt.stage("Choosing the model")
                weights = study.weights_of(best, pool) if best else None
                evaluate_in_geometric_order(plan, version, weights, pool)
                source = Baseline(version, study.source_candidate())
                decision, saved, rival = judge_and_publish(plan, best, source, study.evidence, pool)
                conclusion = Conclusion(
                    verdict="promoted" if decision.serve == "trial" else "kept-source",
                    reason=decision.reason + serve_with_new_decoder(plan, version, scored),
                    source_version=version,
                    source_objective=study.source.validation_f1,
                    best_trial=best.number if best else None,
                    adapted_version=saved,
                    rival_version=rival if plan.spec.has_corrections else None,
                )
                job.conclude(conclusion)
    job.drop_all_weights()

    # Report. Every choice is made and stored, so the target's labels may now be read.
    assert conclusion
    summary = summarise_sweep(plan, conclusion)
    write_sweep_report(plan, summary)
    return summary
