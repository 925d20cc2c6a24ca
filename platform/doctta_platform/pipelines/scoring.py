"""Final scoring against the target's labels, after every choice is made."""

from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.filesystem.paths import StorePath, writing_folder
from doctta_platform.reports.anafora import write_anafora
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.tasks.fields.scoring import Truth, ValueScores
from doctta_platform.tasks.metrics import METRICS, Counts
from doctta_platform.tasks.predictions import Prediction, PredictionsById


def target_score(
    run: RunFolder | None, target: ShardSet, metric: Metric, rule: WordOrder
) -> float | None:
    """None if the run made no predictions. A page that it missed counts as all wrong."""
    if run is None or not run.predictions():
        return None
    pairs = ((one, found.entities) for one, found in _found(run, target) if one.has_labels)
    return sum((METRICS[metric](*pair, rule) for pair in pairs), Counts()).score


def target_values(run: RunFolder | None, target: ShardSet, fields: Fields) -> ValueScores | None:
    if run is None or not (fields and run.predictions()):
        return None
    return ValueScores.of(Truth(one, fields).counts(found) for one, found in _found(run, target))


def write_time_expressions(run: RunFolder, target: ShardSet, folder: StorePath) -> None:
    with writing_folder(folder) as staged:
        for labelled, found in _found(run, target):
            write_anafora(labelled.document, found.entities, staged)


def _found(run: RunFolder, target: ShardSet) -> Iterator[tuple[LabelledDocument, Prediction]]:
    predictions = PredictionsById(run.predictions())
    for labelled in target.labelled_documents(images=False):
        name = labelled.document.id
        yield labelled, predictions.get(name) or Prediction(name, (), (), 0)
