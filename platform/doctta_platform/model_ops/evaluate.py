"""A model's score on a labelled dataset that a user hands over for the purpose."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import tee

from doctta_platform.data.leakage import pages_learnt
from doctta_platform.data.view import View, spelt_like
from doctta_platform.documents.alignment import squashed
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import meanings_of, rounds_to, values_in
from doctta_platform.documents.values import Conventions, normalise, readings
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.inference.results import conventions_for, field_entities
from doctta_platform.models.config import ModelConfig
from doctta_platform.progress import Progress
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import calibrated
from doctta_platform.tasks.grading import Grades, LabelScore, Marks
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction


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
    """For each of a CSV's columns, the share of documents whose value came out right."""


def evaluate(
    tenant: Tenant, model: Model, version: int | None, dataset: Dataset, progress: Progress
) -> Evaluation:
    number = model.chosen(version)
    predictor = Predictor.of_version(model, number)
    config = predictor.config
    view = _view_for(config, dataset)
    grades = Grades(config.task, config.backbone.word_order)
    right, asked = Counter[str](), Counter[str]()
    for labelled, prediction in _predicted(predictor, dataset, progress):
        grades.add(labelled, calibrated(prediction, config.calibration))
        conventions = conventions_for(labelled.document, view.fields.values())
        for name in labelled.fields:
            asked[name] += 1
            right[name] += _is_right(
                name, view.fields.get(name, FieldSettings()), labelled, prediction, conventions
            )

    if not config.task.takes_questions and (
        unknown := [name for name in grades.labels if name not in config.labels]
    ):
        progress.note(
            f"{model.name} does not know these labels, which count as missed: {', '.join(unknown)}"
        )
    entries = [one for one in dataset.entries if one.labels_key]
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
        fields={name: 100 * right[name] / count for name, count in sorted(asked.items())},
    )


def marks_on(
    dataset: Dataset, predictor: Predictor, progress: Progress, without: Container[str] = ()
) -> Iterator[Marks]:
    """Of each labelled document, other than those with these text keys. Not calibrated."""
    task, rule = predictor.config.task, predictor.config.backbone.word_order
    pairs = _predicted(predictor, dataset, progress, without)
    return (Marks.of(labelled, prediction, task, rule) for labelled, prediction in pairs)


def _predicted(
    predictor: Predictor, dataset: Dataset, progress: Progress, without: Container[str] = ()
) -> Iterator[tuple[LabelledDocument, Prediction]]:
    if not (entries := [one for one in dataset.entries if one.labels_key]):
        raise UserError(f"{dataset.name} has no labels to score against; `predict` needs none")
    ids = {entry.id for entry in entries if entry.text_key not in without}
    progress.stage("Scoring")
    documents, ahead = tee(_view_for(predictor.config, dataset).of(dataset, ids))
    predictions = predictor.predictions(predictor.prepared(one.document) for one in ahead)
    for done, pair in enumerate(zip(documents, predictions, strict=True), start=1):
        yield pair
        progress.advance(done / len(ids))


def _view_for(config: ModelConfig, dataset: Dataset) -> View:
    theirs = {spelt_like(name, config.labels): one for name, one in dataset.contents.fields.items()}
    return View(config.task, theirs | config.fields, config.labels, images=config.kind.needs_images)


def _is_right(
    name: str,
    field: FieldSettings,
    labelled: LabelledDocument,
    prediction: Prediction,
    conventions: Conventions,
) -> bool:
    """The same values after normalising, wherever on the page they were found."""
    document = labelled.document
    chosen = field_entities(name, field, document, prediction, conventions)
    found = [document.text_of_entity(prediction.entities[index]) for index in chosen]
    true = values_in(labelled.fields[name])

    def same(ours: str, theirs: str) -> bool:
        for kind, meaning in meanings_of(theirs, field):
            typed = FieldSettings(type=kind, locale=field.locale)
            if field.type == "text" and not field.locale:
                # It comes back as it was written, so its reader may take it either way.
                if meaning in readings(ours, typed):
                    return True
            elif meaning == normalise(ours, typed, conventions):
                return True
        return squashed(ours) == squashed(theirs) or rounds_to(ours, theirs)

    return all(any(same(ours, theirs) for theirs in true) for ours in found) and all(
        any(same(ours, theirs) for ours in found) for theirs in true
    )
