"""The datasets that users add to: a list of immutable parts, and which document is in which."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import TypeVar

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import DamagedError, NotFoundError
from doctta_platform.filesystem.paths import StorePath, Tagged, children, read_tagged, swap
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.names import checked_name
from doctta_platform.store.entries import Entry, Totals
from doctta_platform.store.entry_index import By, EntryIndex, Segment
from doctta_platform.store.files import decode, encode
from doctta_platform.store.shard_sets import ShardSet, ShardSets

__all__ = ["CONTENTS_FILE", "INDEX_FOLDER", "Contents", "Dataset", "Datasets", "Entry"]

CONTENTS_FILE = "contents.json"
INDEX_FOLDER = "index"

_MOST_RECENT_ENTRIES = 64
_REMEDY = "add its documents again from their files, or restore it from a backup"
_IN_ORDER = attrgetter("number")

T = TypeVar("T")


@dataclass(frozen=True)
class Contents:
    entries: list[Entry] = field(default_factory=list)
    """The latest few, which replace any of the same id in the index."""
    fields: Fields = field(default_factory=dict)
    index: list[Segment] = field(default_factory=list)
    totals: Totals = field(default_factory=Totals)
    arrivals: int = 0
    """How many documents it has ever been given, which is the next one's number."""
    revision: int = 0
    """So that no two of its states are alike. 0 where `entries` and `fields` are all it has."""
    erasing: list[str] = field(default_factory=list)
    """The records of erasures that are not finished."""


@dataclass(frozen=True)
class Dataset:
    """As it was when it was opened, unless the files of that time have since been replaced.

    `entries` reads them all. `totals`, `find` and `documents` of a few ids do not.
    """

    name: str
    shard_sets: ShardSets
    contents: Contents
    as_read: Tagged | None = None

    @classmethod
    def open(cls, name: str, shard_sets: ShardSets) -> "Dataset":
        found = read_tagged(file := shard_sets.folder / name / CONTENTS_FILE)
        contents = decode(found.content, Contents, file) if found else Contents()
        if not contents.revision:
            entries = [replace(one, number=n) for n, one in enumerate(contents.entries)]
            contents = Contents(entries, contents.fields, [], Totals().plus(entries), len(entries))
        return cls(name, shard_sets, contents, found)

    @property
    def folder(self) -> StorePath:
        return self.shard_sets.folder / self.name

    @property
    def totals(self) -> Totals:
        return self.contents.totals

    @cached_property
    def entries(self) -> list[Entry]:
        """In the order of their arrival."""
        return self._read(
            lambda one: sorted((one._index.all() | one._recent).values(), key=_IN_ORDER)
        )

    def find(self, by: By, values: Iterable[str]) -> dict[str, Entry]:
        """The entries that have these ids, content keys or checksums, by that."""
        wanted = set(values)

        def look(dataset: Dataset) -> list[Entry]:
            recent = dataset._recent
            found = [one for one in recent.values() if getattr(one, by) in wanted]
            older = dataset._index.find(by, wanted - {getattr(one, by) for one in found})
            return [*found, *(one for one in older if one.id not in recent)]

        return {getattr(one, by): one for one in sorted(self._read(look), key=_IN_ORDER)}

    def with_scan(self, checksum: str | None) -> Entry | None:
        """The document of that PDF or image, unless it is damaged and has to be read again."""
        entry = self.find("scan_checksum", [checksum]).get(checksum) if checksum else None
        return entry if entry and self.is_whole(entry.part) else None

    def documents(
        self, ids: Container[str] | None = None, images: bool = False
    ) -> Iterator[LabelledDocument]:
        for part, wanted in self._by_part(ids).items():
            try:
                for one in self.part(part).labelled_documents(images, wanted):
                    if one.document.id in wanted:
                        wanted.remove(one.document.id)
                        yield one
            except (FileNotFoundError, DamagedError) as error:
                yield from self._since_changed(error).documents(wanted, images)

    def results(self, ids: Container[str] | None = None) -> Iterator[tuple[str, str]]:
        """The id of each document that the server kept, and its answer of then, as JSON."""
        for part, wanted in self._by_part(ids).items():
            try:
                found = [one for one in self.part(part).results() if one[0] in wanted]
            except (FileNotFoundError, DamagedError) as error:
                found = list(self._since_changed(error).results(wanted))
            yield from found

    def part(self, name: str) -> ShardSet:
        try:
            return ShardSet.open(self.folder / name, _REMEDY)
        except FileNotFoundError:
            raise DamagedError(f"{self.folder / name} is missing; {_REMEDY}") from None

    def is_whole(self, part: str) -> bool:
        if part not in self._whole:
            self._whole[part] = ShardSet.is_whole(self.folder / part)
        return self._whole[part]

    def with_entries(self, changed: Sequence[Entry], fields: Fields) -> "Dataset | None":
        """The one step that makes an addition visible. None if another came in between.

        Each entry replaces any of the same id.
        """
        before = self.contents
        replaced = self.find("id", (one.id for one in changed if one.number < before.arrivals))
        recent = self._recent | {one.id: one for one in changed}
        contents = replace(
            before,
            entries=sorted(recent.values(), key=_IN_ORDER),
            fields=before.fields | fields,
            totals=before.totals.plus(changed).plus(replaced.values(), -1),
            arrivals=max([before.arrivals, *(one.number + 1 for one in changed)]),
        )
        return self if contents == before else self.replace_contents(contents)

    def replace_contents(self, contents: Contents) -> "Dataset | None":
        """None if the dataset has changed since it was opened."""
        before = self.contents
        contents = replace(contents, revision=before.revision + 1)
        if len(contents.entries) > _MOST_RECENT_ENTRIES:
            try:
                index = replace(self._index, segments=contents.index).with_entries(contents.entries)
            except FileNotFoundError as error:
                self._since_changed(error)
                return None
            contents = replace(contents, entries=[], index=index)
        if not swap(self.folder / CONTENTS_FILE, self.as_read, encode(contents)):
            return None
        for segment in {*before.index} - {*contents.index}:
            (self._index.folder / segment.name).unlink(missing_ok=True)
        return Dataset(self.name, self.shard_sets, contents)

    def removed_since(self, ids: set[str]) -> set[str]:
        """Those of these documents that have been taken out since it was opened."""
        now = self.reopened()
        return ids - now.find("id", ids).keys() if now.contents != self.contents else set()

    def reopened(self) -> "Dataset":
        return Dataset.open(self.name, self.shard_sets)

    def has_changed(self) -> bool:
        return self.reopened().contents != self.contents

    @cached_property
    def _recent(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.contents.entries}

    @cached_property
    def _whole(self) -> dict[str, bool]:
        return {}

    @cached_property
    def _index(self) -> EntryIndex:
        return EntryIndex(self.folder / INDEX_FOLDER, self.contents.index)

    def _by_part(self, ids: Container[str] | None) -> dict[str, set[str]]:
        entries: Iterable[Entry]
        if isinstance(ids, Collection) and "entries" not in vars(self):
            entries = self.find("id", ids).values()
        else:
            entries = (entry for entry in self.entries if ids is None or entry.id in ids)
        by_part: dict[str, set[str]] = {}
        for entry in entries:
            by_part.setdefault(entry.part, set()).add(entry.id)
        return by_part

    def _read(self, look: "Callable[[Dataset], T]") -> T:
        try:
            return look(self)
        except FileNotFoundError as error:
            return self._since_changed(error)._read(look)

    def _since_changed(self, error: Exception) -> "Dataset":
        """A file that is gone was replaced by a later change, or else the dataset is damaged."""
        if (now := self.reopened()).contents != self.contents:
            return now
        if isinstance(error, FileNotFoundError):
            raise DamagedError(f"{error.filename} is missing; restore it from a backup") from None
        raise error


@dataclass(frozen=True)
class Datasets:
    shard_sets: ShardSets

    def named(self, name: str) -> Dataset:
        """Empty if nothing has been added to it."""
        return Dataset.open(checked_name(name, "dataset"), self.shard_sets)

    def existing(self, name: str) -> Dataset:
        dataset = self.named(name)
        if dataset.as_read and not dataset.totals.documents:
            raise NotFoundError(f"dataset {name} has no documents left")
        if not dataset.totals.documents:
            others = ", ".join(self.names())
            hint = f"it has {others}" if others else "make one with `data add`, or check --store"
            tenant = self.shard_sets.folder.parent.name
            raise NotFoundError(f"tenant {tenant} has no dataset {name!r}; {hint}")
        return dataset

    def names(self) -> list[str]:
        folder = self.shard_sets.folder
        return [name for name in children(folder) if (folder / name / CONTENTS_FILE).is_file()]
