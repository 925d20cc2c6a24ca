"""A model's score on a labelled dataset that a user hands over for the purpose."""

from collections import Counter
from dataclasses import dataclass
from itertools import tee

from doctta_platform.documents.alignment import squashed
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import meanings_of, values_in
from doctta_platform.documents.values import readings
from doctta_platform.errors import UserError
from doctta_platform.reports.results import field_entities
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.tasks import MAIN_METRIC, Metric
from doctta_platform.store.collections import Collection
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.grading import Grades, LabelScore
from doctta_platform.tasks.metrics import METRICS, Tally
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.workflows.datasets import View, spelt_like
from doctta_platform.workflows.own_splits import text_keys
from doctta_platform.workflows.predict import Predictor
from doctta_platform.workflows.progress import Progress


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
    tenant: Tenant, model: Model, version: int | None, collection: Collection, progress: Progress
) -> Evaluation:
    number = model.chosen(version)
    predictor = Predictor.of_version(model, number)
    config, entries = predictor.config, [one for one in collection.entries if one.labels_key]
    if not entries:
        raise UserError(f"{collection.name} has no labels to score against; `predict` needs none")
    theirs = {
        spelt_like(name, config.labels): one for name, one in collection.contents.fields.items()
    }
    view = View(config.task, theirs | config.fields, config.labels, images=config.kind.needs_images)
    metric, rule = MAIN_METRIC[config.task], config.backbone.word_order

    progress.stage("Scoring")
    documents, ahead = tee(view.of(collection, {entry.id for entry in entries}))
    predictions = predictor.predictions(predictor.prepared(one.document) for one in ahead)
    tally, grades, right, asked = Tally(), Grades(metric, rule), Counter[str](), Counter[str]()
    for done, (labelled, prediction) in enumerate(
        zip(documents, predictions, strict=True), start=1
    ):
        tally += METRICS[metric](labelled, prediction.entities, rule)
        grades.add(labelled, prediction)
        for name in labelled.fields:
            asked[name] += 1
            right[name] += _is_right(
                name, view.fields.get(name, FieldSettings()), labelled, prediction
            )
        progress.advance(done / len(entries))

    if config.task != "qa" and (
        unknown := [name for name in grades.labels if name not in config.labels]
    ):
        progress.note(
            f"{model.name} does not know these labels, which count as missed: {', '.join(unknown)}"
        )
    train = tenant.data_of(model.version(number), "train")
    seen = text_keys(train) if train else set()
    return Evaluation(
        model=model.name,
        version=number,
        dataset=collection.name,
        metric=metric,
        score=tally.score,
        documents=len(entries),
        trained_on=sum(entry.text_key in seen for entry in entries),
        labels=grades.labels,
        ece=grades.ece,
        fields={name: 100 * right[name] / count for name, count in sorted(asked.items())},
    )


def _is_right(
    name: str, field: FieldSettings, labelled: LabelledDocument, prediction: Prediction
) -> bool:
    """The same values after normalising, wherever on the page they were found."""
    document = labelled.document
    chosen = field_entities(name, field, document, prediction)
    found = [document.text_of(prediction.entities[index].words) for index in chosen]
    true = values_in(labelled.fields[name])

    def same(ours: str, theirs: str) -> bool:
        for kind, meaning in meanings_of(theirs, field):
            read = readings(ours, FieldSettings(type=kind, locale=field.locale))
            if meaning in (read[:1] if field.locale else read):
                return True
        return squashed(ours) == squashed(theirs)

    return all(any(same(ours, theirs) for theirs in true) for ours in found) and all(
        any(same(ours, theirs) for ours in found) for theirs in true
    )
