"""A model's score on a labelled dataset that a user hands over for the purpose."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import tee

from doctta_platform.data.leakage import pages_learnt
from doctta_platform.data.view import View, spelt_like
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.models.config import ModelConfig
from doctta_platform.progress import Progress
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import calibrated
from doctta_platform.tasks.fields.flags import USUAL_PRECISION, Untouched, as_share
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.grading import Grades, Marks
from doctta_platform.tasks.metrics import Counts, LabelScore


@dataclass(frozen=True)
class Evaluation:
    """Its fields are the keys of `evaluate --json`. Scores run from 0 to 100."""

    model: str
    version: int
    dataset: str
    metric: Metric
    score: float
    documents: int
    """Those with labels. The others are left out."""
    trained_on: int
    """How many of them the model was trained on, which flatters it."""
    labels: dict[str, LabelScore]
    ece: float | None
    fields: dict[str, float]
    """For each field, the share of documents whose value came out right."""
    values: ValueScores | None = None
    """Where the model or the dataset has fields."""
    untouched: Untouched | None = None
    """Where the model has fields, and is calibrated."""


def evaluate(
    tenant: Tenant,
    model: Model,
    version: int | None,
    dataset: Dataset,
    progress: Progress,
    precision: float | None = None,
) -> Evaluation:
    number = model.chosen(version)
    predictor = Predictor.of_version(model, number)
    predictor.check_precision(precision)
    config = predictor.config
    grades = Grades(config.task, config.backbone.word_order, config.value_fields)
    right, asked = Counter[str](), Counter[str]()
    for marks in marks_on(dataset, predictor, progress):
        grades.count(marks)
        asked.update(marks.values.keys())
        right.update(name for name, counts in marks.values.items() if counts.is_perfect)

    if not config.task.takes_questions and (
        unknown := [name for name in grades.labels if name not in config.labels]
    ):
        progress.note(
            f"{model.name} does not know these labels, which count as missed: {', '.join(unknown)}"
        )
    entries = [one for one in dataset.entries if one.labels_key]
    columns = {spelt_like(name, config.labels) for name in dataset.contents.fields}
    seen = pages_learnt(tenant, model.version(number))
    return Evaluation(
        model=model.name,
        version=number,
        dataset=dataset.name,
        metric=config.task.metric,
        score=sum(grades.by_label.values(), Counts()).score,
        documents=len(entries),
        trained_on=sum(entry.text_key in seen for entry in entries),
        labels=grades.labels,
        ece=grades.ece,
        fields={
            name: 100 * right[name] / count
            for name, count in sorted(asked.items())
            if name in columns
        },
        values=grades.values,
        untouched=grades.untouched(as_share(precision or USUAL_PRECISION))
        if config.calibration and config.value_fields
        else None,
    )


def marks_on(dataset: Dataset, predictor: Predictor, progress: Progress) -> Iterator[Marks]:
    """Of each labelled document."""
    config, count = predictor.config, sum(bool(one.labels_key) for one in dataset.entries)
    fields = config.task.value_fields(_view_for(config, dataset).fields, config.labels)
    documents, ahead = tee(labelled_documents(dataset, config))
    progress.stage("Scoring")
    predictions = predictor.predictions(predictor.prepared(one.document) for one in ahead)
    for done, (labelled, found) in enumerate(zip(documents, predictions, strict=True), start=1):
        found = calibrated(found, config.calibration)
        yield Marks.of(labelled, found, config.task, config.backbone.word_order, fields)
        progress.advance(done / count)


def labelled_documents(
    dataset: Dataset, config: ModelConfig, without: Container[str] = ()
) -> Iterator[LabelledDocument]:
    """As this model sees them, other than those with these text keys."""
    if not (entries := [one for one in dataset.entries if one.labels_key]):
        raise UserError(f"{dataset.name} has no labels to score against; `predict` needs none")
    ids = {entry.id for entry in entries if entry.text_key not in without}
    return _view_for(config, dataset).of(dataset, ids)


def _view_for(config: ModelConfig, dataset: Dataset) -> View:
    theirs = {spelt_like(name, config.labels): one for name, one in dataset.contents.fields.items()}
    return View(config.task, theirs | config.fields, config.labels, images=config.kind.needs_images)
