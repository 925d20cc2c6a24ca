"""A tenant's datasets: immutable folders of Parquet shards, named by what is in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import (
    SCHEMA,
    ShardSummary,
    labelled_from,
    read_rows,
    write_shards,
)
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import (
    key_of,
    read_record,
    seal,
    staging_folder,
    verify,
    write_record,
)


@dataclass(frozen=True)
class DatasetManifest:
    summary: ShardSummary
    files: dict[str, str]


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: DatasetManifest

    @classmethod
    def open(
        cls, folder: Path, remedy: str = "delete its folder, and it will be written again"
    ) -> "Dataset":
        manifest = read_record(folder / "manifest.json", DatasetManifest)
        verify(folder, manifest.files, remedy)
        return cls(folder, manifest)

    @property
    def summary(self) -> ShardSummary:
        return self.manifest.summary

    @property
    def fingerprint(self) -> str:
        """Of the documents and their labels."""
        return self.folder.name

    @property
    def shards(self) -> list[Path]:
        return [self.folder / name for name in self.manifest.files]

    def ids(self) -> set[str]:
        return {row["id"] for row in read_rows(self.shards, ["id"])}

    def labelled_documents(self, images: bool = True) -> Iterator[LabelledDocument]:
        columns = None if images else [name for name in SCHEMA.names if name != "images"]
        return map(labelled_from, read_rows(self.shards, columns))


@dataclass(frozen=True)
class Datasets:
    folder: Path

    def with_fingerprint(self, fingerprint: str) -> Dataset | None:
        """Under any name."""
        return next(map(Dataset.open, sorted(self.folder.glob(f"*/{fingerprint}"))), None)

    def write(self, name: str, documents: Iterable[LabelledDocument]) -> Dataset:
        """Store the documents, unless exactly these are stored under the name already."""
        parent = self.folder / checked_name(name, "dataset")
        with staging_folder(parent) as staged:
            summary = write_shards(documents, staged)
            folder = parent / key_of(summary.content_fingerprint, summary.labels_fingerprint)
            with FileLock(parent / ".lock"):
                if not folder.exists():
                    write_record(staged / "manifest.json", DatasetManifest(summary, seal(staged)))
                    staged.rename(folder)
        return Dataset.open(folder)
