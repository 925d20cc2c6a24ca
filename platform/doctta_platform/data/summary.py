"""What a dataset holds, as `data show` gives it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Dataset


@dataclass(frozen=True)
class Item:
    id: str
    words: list[str]
    boxes: list[list[float]]
    """From 0 to 1000, from the upright page's top left. Empty for plain text."""
    word_pages: list[int]
    """From 1."""
    tags: list[str] | None
    """None if it has no labels."""
    fields: dict[str, str]


@dataclass(frozen=True)
class DatasetSummary:
    """Its fields are the keys of `data show --json`."""

    name: str
    documents: int
    pages: int
    words: int
    labelled_documents: int
    blank_documents: int
    labels: dict[str, int]
    fields: Fields


def summarise(dataset: Dataset) -> DatasetSummary:
    entries, labels = dataset.entries, Counter[str]()
    for entry in entries:
        labels.update(entry.labels)
    return DatasetSummary(
        name=dataset.name,
        documents=len(entries),
        pages=sum(entry.pages for entry in entries),
        words=sum(entry.words for entry in entries),
        labelled_documents=sum(entry.labels_key is not None for entry in entries),
        blank_documents=sum(not entry.words for entry in entries),
        labels=dict(sorted(labels.items())),
        fields=dataset.contents.fields,
    )


def items_of(dataset: Dataset) -> Iterator[Item]:
    for labelled in dataset.documents():
        document = labelled.document
        yield Item(
            id=document.id,
            words=list(document.words),
            boxes=[[round(side, 2) for side in box] for box in document.boxes],
            word_pages=[page + 1 for page in document.word_pages],
            tags=list(labelled.tags) if labelled.has_labels else None,
            fields=dict(labelled.fields),
        )
