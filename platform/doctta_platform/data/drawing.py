"""`data show --draw`: a dataset's labels on its pages, to check them by eye."""

from collections.abc import Iterator
from pathlib import Path

from doctta_platform.data.summary import summarise
from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.reports.drawing import Drawings
from doctta_platform.store.datasets import Dataset


def draw_labels(dataset: Dataset, folder: Path, progress: Progress) -> list[Path]:
    ids = {entry.id for entry in dataset.entries if entry.labels_key is not None}
    if not ids:
        raise UserError(f"{dataset.name} has no labelled document to draw")
    if folder.is_file() and folder.suffix.lower() != ".png":
        raise UserError(f"{folder}: a file, and not a folder to draw into")
    progress.stage("Drawing")
    drawings = Drawings(folder, list(summarise(dataset).labels))
    for done, labelled in enumerate(dataset.documents(ids, images=True), start=1):
        entities = [*labelled.entities, *_answers(labelled)]
        drawings.draw_entities(labelled.document, entities)
        progress.advance(done / len(ids), f"{done}/{len(ids)} documents")
    return drawings.files


def _answers(labelled: LabelledDocument) -> Iterator[Entity]:
    """Each is labelled by its question."""
    if not any(labelled.answers):
        return
    finder = WordFinder(labelled.document.words)
    for question, answers in zip(labelled.document.questions, labelled.answers, strict=True):
        for run in [run for answer in answers for run in finder.find(answer)][:1]:
            yield Entity(question.text, tuple(run))
