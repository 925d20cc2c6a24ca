"""A grid of methods and seeds. Each cell is a job of its own, and nothing is promoted."""

from dataclasses import dataclass

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import worker_pool
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.scoring import target_score, target_values
from doctta_platform.pipelines.search import search
from doctta_platform.pipelines.source import evaluate_source, match_templates, source_version
from doctta_platform.pipelines.trial import Study
from doctta_platform.reports.comparison import Row, Run
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.trials import best_trial


@dataclass(frozen=True)
class ComparisonTable:
    rows: list[Row]


def compare(plan: Plan, attempt: Attempt) -> ComparisonTable:
    """Runs only the cells that the store lacks, so methods and seeds can be added later."""
    for line in plan.splits.describe():
        attempt.note(line)
    waiting = plan.unfinished()
    left = f"{len(waiting)} to run" if waiting else "all finished"
    attempt.note(f"{len(plan.cells())} runs, {left}")

    if waiting:
        # Prepare.
        with worker_pool(plan.demand(), attempt) as pool:
            # Train each source model, or find it.
            sources = {}
            for job, baseline in {one.baseline.job: one.baseline for one in waiting}.items():
                files = baseline.model.layers_of(source_version(baseline, pool, attempt))
                sources[job] = files, evaluate_source(baseline, files, None, pool, attempt)
                job.drop_all_weights()

            # Search.
            studies = []
            for one in waiting:
                files, scored = sources[one.baseline.job]
                studies.append(
                    Study(one, files, scored, match_templates(one, files, pool, attempt))
                )
            search(studies, pool, attempt)
    plan.owner.drop_all_weights()

    # Score, by the target's labels.
    rows = [
        Row.of(row[0].label, plan.task.metric, [_score(plan.only(cell)) for cell in row])
        for row in plan.rows
    ]
    for row in rows:
        for run in (run for run in row.runs if run.score is None):
            attempt.note(f"{row.method}, seed {run.seed} has no score: {run.note}")
    return ComparisonTable(rows)


def _score(plan: Plan) -> Run:
    spec, trials, baseline = plan.spec, plan.job.trials(), plan.baseline.job
    # A sweep would refuse a collapsed trial. Here it shows what the method does.
    trial = best_trial(trials) or max(trials, key=lambda one: one.objective or 0)
    scoring = (plan.splits.target, plan.task.metric, spec.backbone.word_order)
    source_run = baseline.run("source")
    source = baseline.outcome(source_run)

    def value_f1(run: RunFolder) -> float | None:
        values = target_values(run, plan.splits.target, plan.value_fields)
        return values.f1 if values else None

    return Run(
        job=plan.job.id,
        seed=spec.seed,
        source_seed=spec.seed_of_source,
        score=target_score(plan.job.trial_run(trial.number), *scoring),
        source=target_score(source_run, *scoring),
        validation=trial.objective,
        source_validation=source.validation_f1 if source else None,
        status=trial.status,
        note=trial.note,
        kept_share=trial.kept_share,
        seconds=round(trial.seconds, 1),
        settings=spec.trial_settings(trial.params).model_dump(mode="json"),
        value_f1=value_f1(plan.job.trial_run(trial.number)),
        source_value_f1=value_f1(source_run),
    )
