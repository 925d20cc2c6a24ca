"""Gathering a concluded sweep's report. Like `scoring`, it reads the target's labels."""

from collections.abc import Sequence
from dataclasses import replace

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.filesystem.paths import writing
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.reports import changes
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.grading import Grades
from doctta_platform.tasks.predictions import Prediction, PredictionsById


def write_sweep_report(plan: SweepPlan, summary: SweepSummary) -> None:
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
    grades, kept = _read_target(plan, models, changes.most_changed(before, after))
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
        pages=[changes.changed_page(one.document, before, after, _true(plan, one)) for one in kept],
        grades=grades,
    )
    job.check_fence()
    with writing(job.report) as file:
        write_report(report, file)


def _closest(plan: SweepPlan, trials: Sequence[Trial]) -> int | None:
    predicted = [trial for trial in trials if plan.job.trial_run(trial.number).predictions()]
    return max(predicted, key=lambda trial: trial.merit or 0).number if predicted else None


def _read_target(
    plan: SweepPlan,
    models: dict[str, tuple[PredictionsById, Calibration | None]],
    shown: Sequence[str],
) -> tuple[dict[str, Grades], list[LabelledDocument]]:
    """Each model's grades, and the documents to draw, with their images."""
    grades: dict[str, Grades] = {}
    kept = {}
    for labelled in plan.splits.target.labelled_documents():
        name = labelled.document.id
        if name in shown:
            kept[name] = labelled
        for model, (predictions, calibration) in models.items() if labelled.has_labels else ():
            own = grades.setdefault(model, Grades(plan.splits.task, plan.spec.backbone.word_order))
            found = predictions.get(name) or Prediction(name, (), (), 0)
            own.add(labelled, calibrated(found, calibration))
    for pictured in (
        plan.splits.pictures.documents(kept, images=True) if plan.splits.pictures else ()
    ):
        labelled = kept[pictured.document.id]
        document = replace(labelled.document, images=pictured.document.images)
        kept[document.id] = replace(labelled, document=document)
    return grades, [kept[name] for name in shown]


def _true(plan: SweepPlan, labelled: LabelledDocument) -> list[Entity] | None:
    if not labelled.has_labels:
        return None
    return plan.splits.task.true_entities(labelled, plan.spec.backbone.word_order)
