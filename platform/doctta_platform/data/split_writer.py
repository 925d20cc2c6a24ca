"""Copies documents of a tenant's datasets into a job's splits."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from doctta_platform.data.splits import Start, dataset_name
from doctta_platform.data.view import View
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Unplaced
from doctta_platform.errors import UserError
from doctta_platform.specs.data import OwnData, Split
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant

Part = tuple[Dataset, Sequence[Entry]]
"""Some of a dataset's documents."""


@dataclass(frozen=True)
class SplitWriter:
    data: OwnData
    tenant: Tenant
    view: View
    notes: list[str]

    def write(self, split: Split, *parts: Part, labels: bool = True) -> ShardSet:
        view = replace(self.view, unplaced=Unplaced())
        documents = _with_distinct_ids(view, parts, names := dict[tuple[str, str], str]())
        if not labels:
            documents = (LabelledDocument.without_labels(one.document) for one in documents)

        def erased_meanwhile() -> set[str]:
            gone = ((one, one.removed_since({entry.id for entry in own})) for one, own in parts)
            return {names.get((one.name, id_), "") for one, ids in gone for id_ in ids} - {""}

        name = dataset_name(self.data, split)
        shard_set = self.tenant.shard_sets.write(name, documents, erased_meanwhile)
        if parts and shard_set.summary.documents == shard_set.summary.blank_documents:
            raise UserError(f"{parts[0][0].name} has only blank pages; there is nothing to read")
        for values, why in (
            (view.unplaced.not_found, "are not among its words"),
            (view.unplaced.ambiguous, "are ambiguous, and are neither taught nor scored"),
        ):
            if values and split != "target":
                self.notes.append(f"{len(values)} values of the {split} split {why}")
        return shard_set

    def inherit(self, split: Literal["train", "validation"], start: Start) -> ShardSet:
        """What the model was trained or validated on. Empty if the store does not have it."""
        return self.tenant.data_of(start.version, split) or self.write(split)

    def apart(
        self, dataset: Dataset, entries: Sequence[Entry], taken: set[str], say: bool = True
    ) -> list[Entry]:
        kept = [entry for entry in entries if entry.text_key not in taken]
        if not kept:
            raise UserError(
                f"every document of {dataset.name} is also in the job's other data, and none"
                " may be on both sides of a split; name a dataset of other documents"
            )
        if say and (count := len(entries) - len(kept)):
            self.notes.append(
                f"Left out of {dataset.name}: {count} documents that another split has"
            )
        return kept

    def describe_labels(self, train: ShardSet, labels: Sequence[str]) -> None:
        documents = train.labelled_documents(images=False)
        counts = Counter(entity.label for one in documents for entity in one.entities)
        if not counts:
            raise UserError(
                f"the training documents of {self.data.source} have no entity; if their values came"
                " from a CSV, none could be placed among their words"
            )
        if unseen := [label for label in labels if not counts[label]]:
            self.notes.append(f"No training example of: {', '.join(unseen)}")


def _with_distinct_ids(
    view: View, parts: Sequence[Part], names: dict[tuple[str, str], str]
) -> Iterator[LabelledDocument]:
    """A second dataset's `scan` becomes `scan~april`, by which an erasure still knows it.

    `names` gets each one's, by its dataset and its id there.
    """
    taken = set[str]()
    for dataset, entries in parts:
        ids = {entry.id for entry in entries}
        for one in view.of(dataset, ids):
            name = one.document.id
            while name in taken or (name != one.document.id and name in ids):
                name += f"~{dataset.name}"
            names[dataset.name, one.document.id] = name
            yield replace(one, document=replace(one.document, id=name))
            taken.add(name)


def distinct(parts: Iterable[Part], taken: Iterable[str] = ()) -> list[Part]:
    """Less the documents whose text an earlier part has, or `taken` has. None is left empty."""
    seen, left = set(taken), list[Part]()
    for dataset, entries in parts:
        if own := [entry for entry in entries if entry.text_key not in seen]:
            left.append((dataset, own))
            seen |= keys_of(own)
    return left


def keys_of(entries: Iterable[Entry]) -> set[str]:
    return {entry.text_key for entry in entries}
