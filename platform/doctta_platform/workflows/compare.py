"""A grid of methods and seeds. Each cell is a job of its own, and nothing is promoted."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from doctta_platform.errors import UserError
from doctta_platform.models.kinds import Kind
from doctta_platform.reports.comparison import Row, Run
from doctta_platform.selection.trials import best_trial
from doctta_platform.specs.comparison import Contender
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.methods import SourceOnlySettings
from doctta_platform.specs.search import SearchSettings
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.corpora.splits import Splits
from doctta_platform.workflows.on_ray import describe_place, workers_for
from doctta_platform.workflows.preparation import check_can_run, prepare_data
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.scoring import has_labels, target_score
from doctta_platform.workflows.sweep_plan import SweepPlan


@dataclass(frozen=True)
class _Cell:
    label: str
    plan: SweepPlan
    baseline: SweepPlan
    """The job that makes and scores the source model, for all cells that share it."""

    @classmethod
    def of(cls, label: str, spec: JobSpec, tenant: Tenant, splits: Splits, kind: Kind) -> "_Cell":
        unadapted = {
            "method": "source-only",
            "adapt": SourceOnlySettings(),
            "search": SearchSettings(),
            "seed": spec.seed_of_source,
        }
        baseline = SweepPlan.of(spec.model_copy(update=unadapted), tenant, splits, kind, "baseline")
        return cls(label, SweepPlan.of(spec, tenant, splits, kind, "comparison"), baseline)

    @property
    def finished(self) -> bool:
        scored = self.baseline.job.outcome(self.baseline.job.run("source"))
        settled = [trial for trial in self.plan.job.trials() if not trial.ran_out_of_memory]
        return bool(scored) and len(settled) == self.plan.spec.search.trials


def compare(
    contenders: Sequence[Contender], tenant: Tenant, address: str | None, progress: Progress
) -> list[Row]:
    """Runs only the cells that the store lacks, so methods and seeds can be added later."""
    splits, kind = prepare_data(contenders[0].seeds[0], tenant, progress)
    grid = [
        [_Cell.of(one.label, spec, tenant, splits, kind) for spec in one.seeds]
        for one in contenders
    ]
    cells = {cell.plan.job: cell for row in grid for cell in row}
    metric = grid[0][0].plan.metric
    if not has_labels(splits.target, metric):
        raise UserError("the target has no labels to compare the methods by; use sweep")
    waiting = [cell for cell in cells.values() if not cell.finished]
    if waiting:
        check_can_run([cell.plan for cell in waiting], address)
    state = f"{len(waiting)} to run on {describe_place(address)}" if waiting else "all finished"
    progress.note(f"{len(cells)} runs, {state}. Store: {tenant.store}, tenant {tenant.name}")
    for line in splits.describe():
        progress.note(line)
    if waiting:
        _run(waiting, address, progress)
    rows = [Row.of(row[0].label, metric, list(map(_score, row))) for row in grid]
    for row in rows:
        for run in (run for run in row.runs if run.score is None):
            progress.note(f"{row.method}, seed {run.seed} has no score: {run.note}")
    return rows


def _run(cells: Sequence[_Cell], address: str | None, progress: Progress) -> None:
    plans = [cell.plan for cell in cells]
    baselines = {cell.baseline.job: cell.baseline for cell in cells}
    with ExitStack() as stack:
        for plan in (*baselines.values(), *plans):
            stack.enter_context(plan.running())
            for trial in plan.job.trials():
                if trial.ran_out_of_memory:
                    plan.job.forget_trial(trial.number)
        pool, scratch = stack.enter_context(workers_for(plans, address, progress))
        from doctta_platform.cluster.tuning import Search
        from doctta_platform.workflows.stages import assess_source, run_trials, source_version

        sources = {}
        for job, baseline in baselines.items():
            model = baseline.model.verified_folder(source_version(baseline, pool, progress))
            sources[job] = model, assess_source(baseline, model, pool, progress)
            job.drop_all_weights()
        searches = [
            Search(
                cell.plan.spec,
                cell.plan.job,
                *sources[cell.baseline.job],
                label=f"{cell.label}, seed {cell.plan.spec.seed}",
                saves_models=False,
            )
            for cell in cells
        ]
        run_trials(searches, pool, scratch, progress)


def _score(cell: _Cell) -> Run:
    plan, spec, trials = cell.plan, cell.plan.spec, cell.plan.job.trials()
    # A sweep would refuse a collapsed trial. Here it shows what the method does.
    trial = best_trial(trials) or max(trials, key=lambda one: one.objective or 0)
    scoring = (plan.splits.target, plan.metric, spec.backbone.word_order)
    source_run = cell.baseline.job.run("source")
    source = cell.baseline.job.outcome(source_run)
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
