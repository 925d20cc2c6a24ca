"""A tenant's datasets: immutable folders of Parquet shards, named by what is in them."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import (
    SCHEMA,
    ShardSummary,
    labelled_from,
    opened_parquet,
    read_rows,
    read_rows_of,
    row_groups,
    write_shards,
)
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.paths import StorePath, children, commit, staging_folder, whole_file
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import (
    checksum,
    create_record,
    key_of,
    read_record,
    verify,
    write_record,
)

MANIFEST = "manifest.json"

_RESULTS = "results"
_RESULTS_SCHEMA = pa.schema({"id": pa.string(), "result": pa.string()})


@dataclass(frozen=True)
class ShardSetManifest:
    summary: ShardSummary
    files: dict[str, str]
    """Its shards, and any results that the server kept."""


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
        manifest = _manifest_of(folder)
        return bool(
            manifest and all(_is_whole(folder / name, one) for name, one in manifest.files.items())
        )

    @classmethod
    def salvaged(cls, folder: StorePath) -> "ShardSet | None":
        """With only those of its files that are whole. None if its manifest is not."""
        if not (manifest := _manifest_of(folder)):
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


@dataclass(frozen=True)
class ShardSets:
    folder: StorePath

    def with_fingerprint(self, fingerprint: str) -> ShardSet | None:
        """Under any name."""
        folders = (self.folder / name / fingerprint for name in children(self.folder))
        return next((ShardSet.open(one) for one in folders if (one / MANIFEST).is_file()), None)

    def write(self, name: str, documents: Iterable[LabelledDocument]) -> ShardSet:
        """Store the documents, unless exactly these are stored under the name already."""
        parent = self.folder / checked_name(name, "dataset")
        with staging_folder(parent) as staged:
            summary = write_shards(documents, staged)
            folder = parent / key_of(summary.content_fingerprint, summary.labels_fingerprint)
            # So that `gc` sees that it is wanted, before any job or collection names it.
            with whole_file(folder / "last-wanted"):
                pass
            if not (folder / MANIFEST).is_file():
                create_record(folder / MANIFEST, ShardSetManifest(summary, _commit(staged, folder)))
        return ShardSet.open(folder)

    def write_part(
        self, name: str, documents: Iterable[LabelledDocument], results: Iterable[tuple[str, str]]
    ) -> ShardSet:
        """Under a name that nothing else writes, so a part that does not count never will."""
        parent = self.folder / checked_name(name, "dataset")
        folder = parent / uuid.uuid4().hex[:16]
        with staging_folder(parent) as staged:
            summary = write_shards(documents, staged)
            _write_results(results, staged / f"{_RESULTS}.parquet")
            manifest = ShardSetManifest(summary, _commit(staged, folder))
        write_record(folder / MANIFEST, manifest)
        return ShardSet(folder, manifest)


def _manifest_of(folder: StorePath) -> ShardSetManifest | None:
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
    """Of an object on S3, only that it still ends as Parquet does."""
    try:
        if isinstance(file, Path):
            return checksum(file) == expected
        with opened_parquet(file):
            return True
    except (FileNotFoundError, DamagedError):
        return False
