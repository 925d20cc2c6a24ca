"""A grid of methods and seeds. Each cell is a job of its own, and nothing is promoted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from doctta_platform.data.splits import Splits
from doctta_platform.errors import UserError
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import workers_for
from doctta_platform.models.kinds import Kind
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.pipelines.preflight import prepare_data
from doctta_platform.pipelines.request import Request
from doctta_platform.pipelines.scoring import has_labels, target_score
from doctta_platform.progress import Progress
from doctta_platform.reports.comparison import Row, Run
from doctta_platform.specs.comparison import ComparedMethod
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.methods import SourceOnlySettings
from doctta_platform.specs.search import SearchSettings
from doctta_platform.store.files import key_of
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import best_trial


@dataclass(frozen=True)
class ComparisonTable:
    rows: list[Row]


def request_comparison(
    compared: Sequence[ComparedMethod], tenant: Tenant, progress: Progress
) -> Request:
    splits, kind = prepare_data(compared[0].seeds[0], tenant, progress)
    rows = [
        [_cell(one.label, spec, tenant, splits, kind) for spec in one.seeds] for one in compared
    ]
    if not has_labels(splits.target, rows[0][0].metric):
        raise UserError("the target has no labels to compare the methods by; use sweep")
    key = key_of([[(cell.label, cell.job.id) for cell in row] for row in rows])
    return Request("compare", tenant.job(rows[0][0].spec.name, f"compare-{key}"), rows)


def drive_comparison(request: Request, attempt: Attempt) -> ComparisonTable:
    """Runs only the cells that the store lacks, so methods and seeds can be added later."""
    waiting = request.unfinished()
    attempt.note(
        f"{len(request.cells)} runs, {f'{len(waiting)} to run' if waiting else 'all finished'}"
    )
    if waiting:
        _run(waiting, attempt)
    rows = [
        Row.of(row[0].label, request.plan.metric, list(map(_score, row))) for row in request.rows
    ]
    for row in rows:
        for run in (run for run in row.runs if run.score is None):
            attempt.note(f"{row.method}, seed {run.seed} has no score: {run.note}")
    return ComparisonTable(rows)


def _cell(label: str, spec: JobSpec, tenant: Tenant, splits: Splits, kind: Kind) -> SweepPlan:
    unadapted = {
        "method": "source-only",
        "adapt": SourceOnlySettings(),
        "search": SearchSettings(),
        "seed": spec.seed_of_source,
    }
    baseline = SweepPlan.of(spec.model_copy(update=unadapted), tenant, splits, kind, "baseline")
    plan = SweepPlan.of(spec, tenant, splits, kind, "comparison")
    return replace(plan, label=label, baseline=baseline)


def _baseline(cell: SweepPlan) -> SweepPlan:
    assert cell.baseline
    return cell.baseline


def _run(cells: Sequence[SweepPlan], attempt: Attempt) -> None:
    for cell in cells:
        for trial in cell.job.trials():
            if trial.ran_out_of_memory:
                cell.job.forget_trial(trial.number)
    with workers_for(cells, attempt) as (pool, scratch):
        from doctta_platform.cluster.tuning import Search
        from doctta_platform.pipelines.steps import evaluate_source, run_trials, source_version

        sources = {}
        for job, baseline in {one.job: one for one in map(_baseline, cells)}.items():
            model = baseline.model.layers_of(source_version(baseline, pool, attempt))
            sources[job] = model, evaluate_source(baseline, model, pool, attempt)
            job.drop_all_weights()
        searches = [
            Search(
                cell.spec,
                cell.job,
                *sources[_baseline(cell).job],
                cell.encoder_files,
                _baseline(cell).job.run("source"),
                label=f"{cell.label}, seed {cell.spec.seed}",
                saves_models=False,
            )
            for cell in cells
        ]
        run_trials(searches, pool, scratch, attempt)


def _score(plan: SweepPlan) -> Run:
    spec, trials, baseline = plan.spec, plan.job.trials(), _baseline(plan).job
    # A sweep would refuse a collapsed trial. Here it shows what the method does.
    trial = best_trial(trials) or max(trials, key=lambda one: one.objective or 0)
    scoring = (plan.splits.target, plan.metric, spec.backbone.word_order)
    source_run = baseline.run("source")
    source = baseline.outcome(source_run)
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
    )
