"""Final scoring: the only code that reads the target's labels, after every choice is made."""

from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import Entity, entities_in_order, entities_of, tags_in_order
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.datasets import Dataset
from doctta_platform.tasks.metrics import EntityCounts
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.training.orders import RunFolder

Truth = dict[str, list[Entity]]


def true_entities(target: Dataset, rule: WordOrder) -> Truth:
    """Where the order splits an entity, each piece counts as one, as BIO tags would have it."""
    truth = {}
    for labelled in target.labelled_documents():
        order = reading_order(labelled.document, rule)
        tags = tags_in_order(entities_of(labelled.tags), order)
        truth[labelled.document.id] = entities_in_order(tags, order)
    return truth


def entity_f1(run: RunFolder, truth: Truth) -> float | None:
    """None if the run made no predictions. A page that it missed counts as all wrong."""
    if not run.predictions():
        return None
    correct = predicted = 0
    for prediction in read_predictions(run.predictions()):
        counts = EntityCounts.compare(prediction.entities, truth[prediction.id])
        correct, predicted = correct + counts.correct, predicted + counts.predicted
    return EntityCounts(correct, predicted, true=sum(map(len, truth.values()))).f1
