"""A tenant's datasets: immutable folders of Parquet shards, named by what is in them."""

import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import (
    SCHEMA,
    ShardSummary,
    copy_without,
    labelled_from,
    opened_parquet,
    read_rows,
    read_rows_of,
    row_groups,
    write_shards,
)
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.paths import (
    StorePath,
    children,
    commit,
    read_tagged,
    remove_tree,
    staging_folder,
    swap,
    walk,
    whole_file,
)
from doctta_platform.specs.data import Split
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import (
    checksum,
    decode,
    encode,
    key_of,
    read_record,
    verify,
    write_record,
)

MANIFEST = "manifest.json"

_WANTED = "last-wanted"
_RESULTS = "results"
_RESULTS_SCHEMA = pa.schema({"id": pa.string(), "result": pa.string()})


@dataclass(frozen=True)
class ShardSetManifest:
    summary: ShardSummary
    files: dict[str, str]
    """Its shards, and any results that the server kept."""
    erasures: int = 0
    """How often rows were erased from it. It keeps its fingerprints, as others know it by them."""


@dataclass(frozen=True)
class ShardSet:
    folder: StorePath
    manifest: ShardSetManifest

    @classmethod
    def open(
        cls, folder: StorePath, remedy: str = "delete its folder, and it will be written again"
    ) -> "ShardSet":
        manifest = read_record(folder / MANIFEST, ShardSetManifest)
        verify(folder, manifest.files, remedy)
        return cls(folder, manifest)

    @staticmethod
    def is_whole(folder: StorePath) -> bool:
        manifest = manifest_of(folder)
        return bool(
            manifest and all(_is_whole(folder / name, one) for name, one in manifest.files.items())
        )

    @staticmethod
    def opens(folder: StorePath) -> bool:
        """Quicker than `is_whole`. It finds a file that is missing or cut short."""
        manifest = manifest_of(folder)
        return bool(manifest and all(_opens(folder / name) for name in manifest.files))

    @classmethod
    def salvaged(cls, folder: StorePath) -> "ShardSet | None":
        """With only those of its files that are whole. None if its manifest is not."""
        if not (manifest := manifest_of(folder)):
            return None
        whole = {name: one for name, one in manifest.files.items() if _is_whole(folder / name, one)}
        return cls(folder, replace(manifest, files=whole))

    @property
    def summary(self) -> ShardSummary:
        return self.manifest.summary

    @property
    def fingerprint(self) -> str:
        """Of the documents and their labels."""
        return self.folder.name

    @property
    def address(self) -> str:
        """Its folder, from the store's root."""
        return "/".join(str(self.folder).split("/")[-5:])

    @property
    def shards(self) -> list[StorePath]:
        return [self.folder / name for name in self.manifest.files if not _has_results(name)]

    def results(self) -> Iterator[tuple[str, str]]:
        files = (self.folder / name for name in filter(_has_results, self.manifest.files))
        return ((row["id"], row["result"]) for row in read_rows(files))

    def ids(self) -> set[str]:
        return {row["id"] for row in read_rows(self.shards, ["id"])}

    def labelled_documents(
        self, images: bool = True, ids: Collection[str] | None = None
    ) -> Iterator[LabelledDocument]:
        columns = None if images else [name for name in SCHEMA.names if name != "images"]
        if ids is not None and len(ids) < self.summary.documents:
            return map(labelled_from, read_rows_of(ids, self.shards, columns))
        return map(labelled_from, read_rows(self.shards, columns))


def _unlimited(size: int) -> None:
    pass


@dataclass(frozen=True)
class ShardSets:
    folder: StorePath
    reserve: Callable[[int], None] = field(default=_unlimited, compare=False)
    """Raises unless the tenant has room for so many bytes."""

    def with_fingerprint(self, fingerprint: str) -> ShardSet | None:
        """Under any name."""
        folders = (self.folder / name / fingerprint for name in children(self.folder))
        return next((ShardSet.open(one) for one in folders if (one / MANIFEST).is_file()), None)

    def splits(self) -> list[StorePath]:
        """The folders that jobs copied the tenant's own documents to."""
        parents = [self.folder / name for name in self.names_of_splits()]
        folders = (one / name for one in parents for name in children(one) if _is_hex(name))
        return [folder for folder in folders if (folder / MANIFEST).is_file()]

    def names_of_splits(self) -> list[str]:
        return list(filter(is_for_splits, children(self.folder)))

    def write(
        self,
        name: str,
        documents: Iterable[LabelledDocument],
        removed: Callable[[], set[str]] | None = None,
    ) -> ShardSet:
        """Store the documents, unless exactly these are stored under the name already.

        `removed` gives those that were erased meanwhile, by an erasure that may have missed this.
        """
        parent = self.folder / checked_name(name, "dataset")
        with staging_folder(parent) as staged:
            folder, summary = _place_for(write_shards(documents, staged), parent)
            # So that `gc` sees that it is wanted, before any job or collection names it.
            with whole_file(folder / _WANTED):
                pass
            if not ShardSet.is_whole(folder):
                self.reserve(_size_of(staged))
                write_record(folder / MANIFEST, ShardSetManifest(summary, _commit(staged, folder)))
                if removed and (ids := removed()):
                    erase_rows(folder, ids)
        return ShardSet(folder, read_record(folder / MANIFEST, ShardSetManifest))

    def write_part(
        self, name: str, documents: Iterable[LabelledDocument], results: Iterable[tuple[str, str]]
    ) -> ShardSet:
        """Under a name that nothing else writes, so a part that does not count never will."""
        parent = self.folder / checked_name(name, "dataset")
        folder = parent / uuid.uuid4().hex[:16]
        with staging_folder(parent) as staged:
            summary = write_shards(documents, staged)
            _write_results(results, staged / f"{_RESULTS}.parquet")
            self.reserve(_size_of(staged))
            manifest = ShardSetManifest(summary, _commit(staged, folder))
        write_record(folder / MANIFEST, manifest)
        return ShardSet(folder, manifest)


def is_for_splits(name: str) -> bool:
    return name in {f"own-{split}" for split in get_args(Split)}


def ids_in(folder: StorePath) -> tuple[set[str], bool]:
    """Those in the files that it has, named by its manifest or not, and whether all can be read."""
    manifest = manifest_of(folder)
    files = {name for name in children(folder) if name.endswith(".parquet")}
    found = [
        _ids_in_file(folder / name) for name in files.union(manifest.files if manifest else ())
    ]
    return set().union(*filter(None, found)), None not in found


def erase_rows(folder: StorePath, ids: Set[str]) -> None:
    """New files are written, the manifest is swapped, and then the old ones are deleted.

    A file that cannot be read might have any document, so it goes too, and still counts as damaged.
    """
    while True:
        # Listed first: the writer of any that the manifest does not name loses its swap to ours.
        listed, found = [one.name for one in walk(folder)], read_tagged(folder / MANIFEST)
        try:
            before = decode(found.content if found else b"", ShardSetManifest, folder / MANIFEST)
        except DamagedError:
            return remove_tree(folder)
        try:
            after, unreadable = _without(ShardSet(folder, before), ids)
        except FileNotFoundError:
            if read_tagged(folder / MANIFEST) == found:
                raise
            continue
        old = set(listed) - {MANIFEST, _WANTED, ".lock"} - (after.files.keys() - unreadable)
        if not old:
            return None
        if swap(folder / MANIFEST, found, encode(replace(after, erasures=before.erasures + 1))):
            for name in old:
                (folder / name).unlink(missing_ok=True)
            return None


def _without(stored: ShardSet, ids: Set[str]) -> tuple[ShardSetManifest, set[str]]:
    """Writes the files that it would then have. Also gives those that cannot be read."""
    folder, summary, files, unreadable = stored.folder, stored.summary, {}, set()
    for name, digest in stored.manifest.files.items():
        if (own := _ids_in_file(folder / name)) is not None and own.isdisjoint(ids):
            files[name] = digest
            continue
        try:
            with staging_folder(folder.parent) as staged:
                fresh = staged / f"{name.rpartition('-')[0]}-{uuid.uuid4().hex[:8]}.parquet"
                rows = copy_without(folder / name, fresh, ids)
                if own and own - ids:
                    files[fresh.name] = checksum(fresh)
                    commit(fresh, folder / fresh.name)
        except (FileNotFoundError, DamagedError) as error:
            if own is not None and isinstance(error, FileNotFoundError):
                raise
            files[name] = digest
            unreadable.add(name)
            continue
        words = [row["words"] for row in rows if "words" in row]
        summary = replace(
            summary,
            documents=summary.documents - len(words),
            blank_documents=summary.blank_documents
            - sum(not "".join(one).strip() for one in words),
            words=summary.words - sum(map(len, words)),
        )
    return replace(stored.manifest, summary=summary, files=files), unreadable


def _ids_in_file(file: StorePath) -> set[str] | None:
    try:
        return {row["id"] for row in read_rows([file], ["id"])}
    except (FileNotFoundError, DamagedError):
        return None


def _place_for(summary: ShardSummary, parent: StorePath) -> tuple[StorePath, ShardSummary]:
    """Documents that come back after an erasure are other data than what it left of them."""
    folder = parent / key_of(summary.content_fingerprint, summary.labels_fingerprint)
    if (manifest := manifest_of(folder)) and manifest.erasures:
        again = key_of(summary.content_fingerprint)
        return _place_for(replace(summary, content_fingerprint=again), parent)
    return folder, summary


def _size_of(staged: Path) -> int:
    return sum(file.stat().st_size for file in staged.iterdir())


def _is_hex(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]+", name))


def manifest_of(folder: StorePath) -> ShardSetManifest | None:
    try:
        return read_record(folder / MANIFEST, ShardSetManifest)
    except (FileNotFoundError, DamagedError):
        return None


def _commit(staged: Path, folder: StorePath) -> dict[str, str]:
    """Gives the files' names there, and their checksums."""
    files = {}
    for file in sorted(staged.iterdir()):
        # Two versions of pyarrow write other bytes, and must not write to one name.
        digest = checksum(file)
        files[name := f"{file.stem}-{digest[:8]}.parquet"] = digest
        commit(file, folder / name)
    return files


def _write_results(results: Iterable[tuple[str, str]], file: Path) -> None:
    groups = row_groups(results)
    if first := next(groups, None):
        with pq.ParquetWriter(file, _RESULTS_SCHEMA, compression="zstd") as writer:
            for group in chain([first], groups):
                writer.write_table(pa.table(list(zip(*group, strict=True)), _RESULTS_SCHEMA.names))


def _has_results(file: str) -> bool:
    return file.startswith(_RESULTS)


def _is_whole(file: StorePath, expected: str) -> bool:
    """Of an object on S3, only that it still opens: to check more, we would have to fetch it."""
    return (
        (file.is_file() and checksum(file) == expected) if isinstance(file, Path) else _opens(file)
    )


def _opens(file: StorePath) -> bool:
    try:
        with opened_parquet(file):
            return True
    except (FileNotFoundError, DamagedError):
        return False
