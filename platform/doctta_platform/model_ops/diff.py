"""`models diff`: how two versions were made, and where they read a dataset differently."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from doctta_platform.documents.document import Document
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.model_ops.evaluate import marks_on
from doctta_platform.progress import Progress, counted
from doctta_platform.reports.changes import SHOWN_PAGES, LabelCount
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model
from doctta_platform.tasks.intervals import Gain, paired_gain
from doctta_platform.tasks.predictions import Prediction


@dataclass(frozen=True)
class Difference:
    key: str
    before: Any
    after: Any


@dataclass(frozen=True)
class ChangedDocument:
    document: str
    lost: list[tuple[str, str]]
    gained: list[tuple[str, str]]
    """Each entity's label, or an answer's question, and its text."""


@dataclass(frozen=True)
class VersionDiff:
    """Its fields are the keys of `models diff --json`."""

    model: str
    before: int
    after: int
    settings: list[Difference]
    dataset: str | None = None
    documents: int = 0
    changed_documents: int = 0
    labels: Sequence[LabelCount] = ()
    most_changed: Sequence[ChangedDocument] = ()
    gain: Gain | None = None
    """On the dataset's labelled documents, if it has any."""


def diff_versions(
    model: Model,
    versions: Sequence[int],
    dataset: Dataset | None,
    questions: Sequence[str],
    progress: Progress,
) -> VersionDiff:
    """With one version or none, the serving one is compared with that one or the newest."""
    if len(versions) > 2:
        raise UserError("give at most two versions to compare")
    after = versions[-1] if versions else model.versions()[-1].version
    before = versions[0] if len(versions) == 2 else model.chosen(None)
    if not versions and before == after:
        before = next(iter(model.served_before()[1:]), before)
    old, new = (dict(_recipe(model, number)) for number in (before, after))
    settings = [
        Difference(key, old.get(key), new.get(key))
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    diff = VersionDiff(model.name, before, after, settings)
    if dataset is None:
        return diff
    predictors = [Predictor.of_version(model, number) for number in (before, after)]
    progress.stage("Reading the dataset with both")
    diff = _with_changes(diff, predictors, dataset, questions, progress)
    if any(entry.labels_key for entry in dataset.entries):
        counts = ([page.counts for page in marks_on(dataset, one, progress)] for one in predictors)
        diff = replace(diff, gain=paired_gain(*counts))
    return diff


def _recipe(model: Model, number: int) -> Iterator[tuple[str, Any]]:
    def flat(values: Mapping[str, Any], path: str) -> Iterator[tuple[str, Any]]:
        for key, value in values.items():
            yield from (
                flat(value, f"{path}{key}.") if type(value) is dict else [(path + key, value)]
            )

    # An adapted version's own record says nothing of how its source was trained.
    made, origin = (model.version(one).provenance for one in (number, model.origin_of(number)))
    described = {"kind": made.kind, "seed": made.seed, "data": made.data, **made.metrics}
    return flat(described | origin.settings | made.settings, "")


def _with_changes(
    diff: VersionDiff,
    predictors: Sequence[Predictor],
    dataset: Dataset,
    questions: Sequence[str],
    progress: Progress,
) -> VersionDiff:
    def read(predictor: Predictor) -> Iterator[set[tuple[tuple[int, ...], str, str]]]:
        inputs = predictor.stored(dataset, questions, images=False)
        documents = Spool(enumerate(document for _, document in inputs))
        return map(_found, documents, predictor.predictions(documents))

    counts, changed = (Counter[str](), Counter[str]()), Spool[ChangedDocument]()
    names = (one.document.id for one in dataset.documents())
    for name, old, new in zip(
        counted(names, len(dataset.entries), progress), *map(read, predictors), strict=True
    ):
        for count, found in zip(counts, (old, new), strict=True):
            count.update(label for _, label, _ in found)
        if old != new:
            lost, gained = ([one[1:] for one in sorted(some)] for some in (old - new, new - old))
            changed.append(ChangedDocument(name, lost, gained))
    return replace(
        diff,
        dataset=dataset.name,
        documents=len(dataset.entries),
        changed_documents=len(changed),
        labels=[
            LabelCount(label, counts[0][label], counts[1][label])
            for label in sorted(counts[0] | counts[1])
        ],
        most_changed=heapq.nlargest(SHOWN_PAGES, changed, lambda one: len(one.lost + one.gained)),
    )


def _found(document: Document, prediction: Prediction) -> set[tuple[tuple[int, ...], str, str]]:
    asked = {question.id: question.text for question in document.questions}
    return {
        (one.words, asked.get(one.label, one.label), document.text_of_entity(one))
        for one in prediction.entities
    }
