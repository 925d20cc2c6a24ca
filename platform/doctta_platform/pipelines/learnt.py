"""Each field before and after a job that had corrections."""

from collections import Counter, defaultdict

from doctta_platform.documents.document import Document
from doctta_platform.pipelines.plan import Plan
from doctta_platform.reports.summary import Change, FieldChange, Learnt
from doctta_platform.selection.evidence import Checked
from doctta_platform.specs.fields import table_of, tables_of
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction, PredictionsById


def what_was_learnt(plan: Plan, conclusion: Conclusion) -> Learnt | None:
    job, rival = plan.job, conclusion.rival_version
    trial = next((one for one in job.trials() if one.number == conclusion.best_trial), None)
    run = job.run("source" if rival == conclusion.source_version else f"version-{rival}")
    if not (rival and trial and (before := job.outcome(run))):
        return None
    changed, taught = _changed(plan, run, job.trial_run(trial.number)), trial.values.reviewed
    columns = {name for own in tables_of(plan.value_fields).values() for name in own}
    names = {name for page in (*taught, *trial.checked) for name in page} | changed.keys()
    if labels := plan.splits.labels:
        # A spreadsheet of corrections may have further columns, such as for remarks.
        names &= {*labels, *tables_of(plan.value_fields)}
    fields = [
        FieldChange(
            name,
            _change(name, before.values.reviewed, taught),
            _change(name, before.checked, trial.checked),
            changed[name],
        )
        for name in sorted(names - columns)
    ]
    pile = plan.splits.target.summary.documents
    return Learnt(rival, len(taught), len(trial.checked), pile, fields)


def _change(name: str, before: Checked, after: Checked) -> Change | None:
    old, new = (
        sum((page.get(name, Counts()) for page in one), Counts()) for one in (before, after)
    )
    if old == new == Counts():
        return None
    return Change(*(100.0 if one.is_perfect else round(one.score, 1) for one in (old, new)))


def _changed(plan: Plan, old: RunFolder, new: RunFolder) -> Counter[str]:
    """A table counts as one field."""
    before, after = (PredictionsById(run.predictions()) for run in (old, new))
    columns, counts = {n for n, one in plan.value_fields.items() if one.column}, Counter[str]()
    for labelled in plan.splits.target.labelled_documents(images=False):
        document = labelled.document
        ours, theirs = (_texts(document, one.get(document.id)) for one in (before, after))
        labels = (label for label in {*ours, *theirs} if ours[label] != theirs[label])
        counts.update({table_of(label) if label in columns else label for label in labels})
    return counts


def _texts(document: Document, found: Prediction | None) -> dict[str, set[str]]:
    texts = defaultdict[str, set[str]](set)
    for entity in found.entities if found else ():
        texts[entity.label].add(document.text_of_entity(entity))
    return texts
