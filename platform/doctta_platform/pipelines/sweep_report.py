"""A concluded sweep's summary and report. Like `scoring`, it reads the target's labels."""

from collections.abc import Container, Sequence
from dataclasses import replace

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.filesystem.paths import writing
from doctta_platform.pipelines.learnt import what_was_learnt
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.scoring import target_score, target_values, write_time_expressions
from doctta_platform.reports import changes
from doctta_platform.reports.summary import (
    Scores,
    SweepSummary,
    TargetScores,
    TargetValues,
    TrialSummary,
)
from doctta_platform.reports.template_pages import template_page
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.grading import Grades
from doctta_platform.tasks.predictions import Prediction, PredictionsById
from doctta_platform.templates.summary import PileSummary


def summarise_sweep(plan: Plan, conclusion: Conclusion) -> SweepSummary:
    job, target, task = plan.job, plan.splits.target, plan.splits.task
    labelled, own_order = plan.splits.target_has_labels(), plan.spec.backbone.word_order
    best = job.trial_run(conclusion.best_trial) if conclusion.best_trial else None
    runs = {"source": job.run("source"), "adapted": best}

    def score(
        run: RunFolder | None, metric: Metric = plan.task.metric, rule: WordOrder = own_order
    ) -> float | None:
        return target_score(run, target, metric, rule) if labelled else None

    def values(run: RunFolder | None) -> ValueScores | None:
        return target_values(run, target, plan.value_fields) if labelled else None

    def trial_summary(trial: Trial) -> TrialSummary:
        run = job.trial_run(trial.number)
        return TrialSummary.of(trial, score(run), values(run))

    scores, pile = None, _pile_of(plan)
    if labelled:
        geometric = (job.run(f"{name}-geometric") for name in runs)
        exact = (score(run, task.second_metric or task.metric) for run in runs.values())
        scores = TargetScores(
            source=score(runs["source"]),
            adapted=score(best),
            geometric_order=Scores(*(score(run, rule="geometric") for run in geometric)),
            metric=plan.task.metric,
            exact_match=Scores(*exact) if task.second_metric else None,
            values=TargetValues(*map(values, runs.values())) if plan.value_fields else None,
        )
    if task.writes_anafora:
        for name, run in runs.items():
            if run:
                write_time_expressions(run, target, job.anafora / name)
    return SweepSummary(
        job=job.id,
        tenant=plan.tenant.name,
        model=plan.model.name,
        method=plan.spec.method,
        select=plan.spec.select,
        metric=plan.task.metric,
        version=plan.model.serving(),
        **{key: one for key, one in vars(conclusion).items() if key != "rival_version"},
        trials=list(map(trial_summary, job.trials())),
        target=scores,
        report=str(job.report),
        anafora=str(job.anafora) if task.writes_anafora else None,
        templates=str(pile) if pile else None,
        learnt=what_was_learnt(plan, conclusion),
    )


def write_sweep_report(plan: Plan, summary: SweepSummary) -> None:
    # Matplotlib and Optuna take a while to import, and a mistake in a job is named before that.
    from doctta_platform.reports.html import Report, write_report
    from doctta_platform.selection.search import importances

    job, spec, trials = plan.job, plan.spec, plan.job.trials()
    shown = summary.best_trial or _closest(plan, trials)
    before = PredictionsById(job.run("source").predictions())
    after = PredictionsById(job.trial_run(shown).predictions() if shown else ())
    source = job.outcome(job.run("source"))
    models = {"source": (before, source.calibration if source else None)}
    if shown:
        models["adapted"] = after, next(one.calibration for one in trials if one.number == shown)
    changed, pile = changes.most_changed(before, after), _pile_of(plan)
    found = pile.templates if pile else []
    grades, kept = _read_target(plan, models, {*changed, *(one.example for one in found)})
    training = job.outcome(job.run("source-training"))
    report = Report(
        summary=summary,
        notes=plan.splits.describe(),
        space=spec.search.space,
        trials=trials,
        importances=importances(spec.search, trials, type(spec.adapt)),
        shown_trial=shown,
        source_curve=training.curve if training else (),
        labels=plan.splits.labels,
        mix=changes.label_mix(before, after, plan.splits.labels),
        documents=len(before),
        changed_documents=sum(bool(changes.differences(name, before, after)) for name in before),
        pages=[
            changes.changed_page(kept[name].document, before, after, _true(plan, kept[name]))
            for name in changed
        ],
        templates=[template_page(one, kept[one.example].document) for one in found],
        grades=grades,
    )
    job.check_fence()
    with writing(job.report) as file:
        write_report(report, file)


def _pile_of(plan: Plan) -> PileSummary | None:
    matched = plan.job.outcome(plan.job.run("templates"))
    return matched.pile if matched else None


def _closest(plan: Plan, trials: Sequence[Trial]) -> int | None:
    predicted = [trial for trial in trials if plan.job.trial_run(trial.number).predictions()]
    return max(predicted, key=lambda trial: trial.merit or 0).number if predicted else None


def _read_target(
    plan: Plan,
    models: dict[str, tuple[PredictionsById, Calibration | None]],
    shown: Container[str],
) -> tuple[dict[str, Grades], dict[str, LabelledDocument]]:
    """Each model's grades, and the documents to draw, with their images."""
    grades: dict[str, Grades] = {}
    kept = {}
    for labelled in plan.splits.target.labelled_documents():
        name = labelled.document.id
        if name in shown:
            kept[name] = labelled
        for model, (predictions, calibration) in models.items() if labelled.has_labels else ():
            own = grades.setdefault(
                model, Grades(plan.task, plan.spec.backbone.word_order, plan.value_fields)
            )
            found = predictions.get(name) or Prediction(name, (), (), 0)
            own.add(labelled, calibrated(found, calibration))
    pictures = plan.splits.pictures
    for pictured in (
        plan.tenant.datasets.named(pictures).documents(kept, images=True) if pictures else ()
    ):
        labelled = kept[pictured.document.id]
        document = replace(labelled.document, images=pictured.document.images)
        kept[document.id] = replace(labelled, document=document)
    return grades, kept


def _true(plan: Plan, labelled: LabelledDocument) -> list[Entity] | None:
    if not labelled.has_labels:
        return None
    return plan.splits.task.true_entities(labelled, plan.spec.backbone.word_order)
