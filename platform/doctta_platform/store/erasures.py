"""Taking documents out of a dataset, and the record of what is then still to be erased.

The one swap that takes their entries out also names that record, so a kill leaves either the
documents in place or an erasure that anyone can finish.
"""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.paths import PARTIAL, StorePath, read_tagged, remove, walk
from doctta_platform.store.datasets import CONTENTS_FILE, INDEX_FOLDER, Contents, Dataset, Datasets
from doctta_platform.store.entries import Entry, Totals
from doctta_platform.store.files import change_record, find_record, write_record
from doctta_platform.store.shard_sets import ShardSet, erase_rows, is_for_splits

_FOLDER = "erasing"

Copies = dict[str, list[str]]
"""By a split's `dataset/fingerprint`, the ids of the erased documents that it has."""


@dataclass(frozen=True)
class Outstanding:
    documents: dict[str, str]
    """Each id, and the file that it came from."""
    parts: list[str]
    """Those that still count, and may have a row of theirs."""
    leftovers: list[str]
    """What else the dataset's folder had. Whoever was writing it has lost the swap."""
    copies: Copies = field(default_factory=dict)
    """Noted before they are erased, as afterwards nothing else tells which jobs read them."""


@dataclass(frozen=True)
class Erasure:
    dataset: Dataset
    name: str
    outstanding: Outstanding

    def clear_dataset(self) -> None:
        folder, ids = self.dataset.folder, self.outstanding.documents.keys()
        for part in self.outstanding.parts:
            erase_rows(folder / part, ids)
        for name in self.outstanding.leftovers:
            remove(folder / name)

    def noting(self, copies: Copies) -> Copies:
        """Gives all that have been noted."""

        def with_them(stored: Outstanding | None) -> Outstanding:
            before = stored or self.outstanding
            return replace(before, copies=joined([before.copies, copies]))

        return change_record(_file(self.dataset, self.name), Outstanding, with_them).copies

    def close(self) -> None:
        """The record goes first, as it has the documents' names."""
        for file in list(walk(self.dataset.folder / _FOLDER)):
            if file.name.endswith(f"{PARTIAL}/{self.name}"):
                remove((self.dataset.folder / _FOLDER / file.name).parent)
        _file(self.dataset, self.name).unlink(missing_ok=True)
        while self.name in (dataset := self.dataset.reopened()).contents.erasing:
            others = [name for name in dataset.contents.erasing if name != self.name]
            dataset.replace_contents(replace(dataset.contents, erasing=others))


def unfinished_erasures(dataset: Dataset) -> list[Erasure]:
    nothing = Outstanding({}, [], [])
    return [
        Erasure(dataset, name, find_record(_file(dataset, name), Outstanding) or nothing)
        for name in dataset.contents.erasing
    ]


def withdraw(datasets: Datasets, name: str, is_erased: Callable[[Entry], bool]) -> Erasure | None:
    """Takes those documents out of the dataset. None if it has none of them."""
    while True:
        # Listed first: each file's writer has then either had its swap, or will lose it to ours.
        listed = _listed(datasets, name)
        dataset = datasets.named(name)
        erased, kept = list[Entry](), list[Entry]()
        for entry in dataset.entries:
            (erased if is_erased(entry) else kept).append(entry)
        if not erased:
            return None
        counting = {entry.part for entry in kept}
        had_them = {part for entry in erased for part in (entry.part, *entry.earlier_parts)}
        outstanding = Outstanding(
            documents={entry.id: entry.file for entry in erased},
            parts=sorted(counting & had_them if all(one.added for one in erased) else counting),
            leftovers=_leftovers(dataset, listed, had_them, counting),
        )
        contents = replace(dataset.contents, entries=kept, index=[], totals=Totals().plus(kept))
        if erasure := _begin(dataset, contents, outstanding):
            return erasure


def withdraw_damaged(datasets: Datasets, name: str) -> Erasure:
    """All of a dataset whose entries cannot be read."""
    while True:
        listed, folder = _listed(datasets, name), datasets.shard_sets.folder / name
        dataset = Dataset(
            name, datasets.shard_sets, Contents(), read_tagged(folder / CONTENTS_FILE)
        )
        documents = dict.fromkeys(ids_left_in(datasets, name), "")
        outstanding = Outstanding(documents, [], _leftovers(dataset, listed, set(), set()))
        if erasure := _begin(dataset, Contents(), outstanding):
            return erasure


def ids_left_in(datasets: Datasets, name: str) -> set[str]:
    folder = datasets.shard_sets.folder / name
    parts = (ShardSet.salvaged(folder / one) for one in _listed(datasets, name) if "/" not in one)
    return set().union(*(part.ids() for part in parts if part))


def is_damaged(datasets: Datasets, name: str) -> bool:
    try:
        datasets.named(name).entries  # noqa: B018 - reading them is the check
    except DamagedError:
        return True
    return False


def joined(all_copies: Iterable[Copies]) -> Copies:
    ids: dict[str, set[str]] = {}
    for copies in all_copies:
        for split, own in copies.items():
            ids.setdefault(split, set()).update(own)
    return {split: sorted(own) for split, own in ids.items()}


def _begin(dataset: Dataset, contents: Contents, outstanding: Outstanding) -> Erasure | None:
    name = f"{uuid.uuid4().hex}.json"
    try:
        write_record(_file(dataset, name), outstanding)
        after = dataset.replace_contents(replace(contents, erasing=[*contents.erasing, name]))
    except FileNotFoundError:
        # Another erasure took our files for leftovers.
        if not dataset.has_changed():
            raise
        after = None
    # On S3, a swap whose answer was lost may look like a lost race.
    after = after or dataset.reopened()
    if name not in after.contents.erasing:
        _file(dataset, name).unlink(missing_ok=True)
        return None
    return Erasure(after, name, outstanding)


def _listed(datasets: Datasets, name: str) -> set[str]:
    """Its folders, but each thing by itself in the two that all its writers share."""
    paths = (file.name.split("/") for file in walk(datasets.shard_sets.folder / name))
    return {
        "/".join(path[: 2 if path[0] in (INDEX_FOLDER, _FOLDER) else 1])
        for path in paths
        if len(path) > 1 and path[1:] != [".lock"]
    }


def _leftovers(
    dataset: Dataset, listed: set[str], had_them: set[str], counting: set[str]
) -> list[str]:
    # A dataset that a user named like a split shares its folder with the jobs' copies.
    unused = had_them | {one for one in listed if "/" in one or not is_for_splits(dataset.name)}
    return sorted(unused - counting - {f"{_FOLDER}/{one}" for one in dataset.contents.erasing})


def _file(dataset: Dataset, name: str) -> StorePath:
    return dataset.folder / _FOLDER / name
