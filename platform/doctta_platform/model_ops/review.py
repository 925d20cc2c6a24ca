"""`review`: the pages whose labels would teach or test a model most, as Label Studio tasks."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path

from doctta_platform.documents.document import Document
from doctta_platform.documents.identity import page_keys, text_key
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import whole_file
from doctta_platform.inference.predictor import Predictor
from doctta_platform.progress import Progress, counted
from doctta_platform.reports.label_studio import tasks_of
from doctta_platform.reports.result_files import write_json_list
from doctta_platform.selection.pages import Doubt, doubts_of, most_worth_checking
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.tenant import Tenant

MOST_PAGES = 1000
# Only the most doubtful are compared with each other, however large the dataset.
_SHORTLIST = 2000


@dataclass(frozen=True)
class ChosenPage:
    document: str
    page: int
    doubt: float
    """Roughly the number of its entities that the model gets wrong or misses."""


@dataclass(frozen=True)
class Review:
    """Its fields are the keys of `review --json`."""

    model: str
    version: int | None
    dataset: str
    output: str
    pages: list[ChosenPage]


def review(
    tenant: Tenant,
    predictor: Predictor,
    dataset: Dataset,
    count: int,
    output: Path,
    questions: Sequence[str],
    progress: Progress,
) -> Review:
    if not 1 <= count <= MOST_PAGES:
        raise UserError(f"-n {count}: give a number of pages from 1 to {MOST_PAGES}")
    if output.is_dir():
        raise UserError(f"{output} is a folder; give the output a file's name")
    progress.stage("Looking for doubtful pages")
    inputs = counted(
        predictor.stored(dataset, questions, images=False), len(dataset.entries), progress
    )
    doubts = _doubts(
        predictor, (document for _, document in inputs), _labelled_texts(tenant, dataset)
    )
    shortlist = heapq.nlargest(_SHORTLIST, doubts, lambda one: one.amount)
    if not (chosen := most_worth_checking(shortlist, count)):
        raise UserError(f"{dataset.name} has only blank pages; there is nothing to check")

    pages = defaultdict[str, set[int]](set)
    for one in chosen:
        pages[one.document].add(one.page + 1)
    results = predictor.results(predictor.stored(dataset, questions, images=True, ids=pages))
    with whole_file(output) as stream:
        tasks = (
            task
            for document, result in results
            for task in tasks_of(document, result)
            if task["data"].get("page", 1) in pages[document.id]
        )
        write_json_list(tasks, stream)
    listed = [ChosenPage(one.document, one.page + 1, round(one.amount, 2)) for one in chosen]
    return Review(predictor.name, predictor.version, dataset.name, str(output), listed)


def _doubts(
    predictor: Predictor, documents: Iterable[Document], labelled: set[str]
) -> Iterator[Doubt]:
    documents, first, second = tee(documents, 3)
    views = predictor.predictions(first), predictor.predictions(second, augmented=True)
    for document, clean, augmented in zip(documents, *views, strict=True):
        whole, pages = text_key(document), page_keys(document)
        for doubt in doubts_of(document, clean, augmented):
            yield replace(doubt, amount=0) if {whole, pages[doubt.page]} & labelled else doubt


def _labelled_texts(tenant: Tenant, reviewed: Dataset) -> set[str]:
    """So that a second review brings other pages. With none left, doubt alone decides."""
    datasets = map(tenant.datasets.named, tenant.datasets.names())
    known = {entry.text_key for one in datasets for entry in one.entries if entry.labels_key}
    return set() if known.issuperset(entry.text_key for entry in reviewed.entries) else known
