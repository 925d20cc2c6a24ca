"""A tenant's datasets: immutable folders of Parquet shards, named by what is in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import (
    SCHEMA,
    ShardSummary,
    labelled_from,
    read_rows,
    write_shards,
)
from doctta_platform.filesystem.paths import StorePath, children, commit, staging_folder, whole_file
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import checksum, create_record, key_of, read_record, verify


@dataclass(frozen=True)
class ShardSetManifest:
    summary: ShardSummary
    files: dict[str, str]


@dataclass(frozen=True)
class ShardSet:
    folder: StorePath
    manifest: ShardSetManifest

    @classmethod
    def open(
        cls, folder: StorePath, remedy: str = "delete its folder, and it will be written again"
    ) -> "ShardSet":
        manifest = read_record(folder / "manifest.json", ShardSetManifest)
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
    def address(self) -> str:
        """Its folder, from the store's root."""
        return "/".join(str(self.folder).split("/")[-5:])

    @property
    def shards(self) -> list[StorePath]:
        return [self.folder / name for name in self.manifest.files]

    def ids(self) -> set[str]:
        return {row["id"] for row in read_rows(self.shards, ["id"])}

    def labelled_documents(self, images: bool = True) -> Iterator[LabelledDocument]:
        columns = None if images else [name for name in SCHEMA.names if name != "images"]
        return map(labelled_from, read_rows(self.shards, columns))


@dataclass(frozen=True)
class ShardSets:
    folder: StorePath

    def with_fingerprint(self, fingerprint: str) -> ShardSet | None:
        """Under any name."""
        folders = (self.folder / name / fingerprint for name in children(self.folder))
        return next(
            (ShardSet.open(one) for one in folders if (one / "manifest.json").is_file()), None
        )

    def write(self, name: str, documents: Iterable[LabelledDocument]) -> ShardSet:
        """Store the documents, unless exactly these are stored under the name already."""
        parent = self.folder / checked_name(name, "dataset")
        with staging_folder(parent) as staged:
            summary = write_shards(documents, staged)
            folder = parent / key_of(summary.content_fingerprint, summary.labels_fingerprint)
            # So that `gc` sees that it is wanted, before any job or collection names it.
            with whole_file(folder / "last-wanted"):
                pass
            if not (folder / "manifest.json").is_file():
                files = {}
                for shard in sorted(staged.iterdir()):
                    # Two versions of pyarrow write other bytes, and must not write to one name.
                    digest = checksum(shard)
                    files[name := f"{shard.stem}-{digest[:8]}.parquet"] = digest
                    commit(shard, folder / name)
                create_record(folder / "manifest.json", ShardSetManifest(summary, files))
        return ShardSet.open(folder)
