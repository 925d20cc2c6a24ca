"""The datasets that users add to: a list of immutable parts, and which document is in which."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import NotFoundError
from doctta_platform.filesystem.paths import Tagged, children, read_tagged, swap
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import decode, encode
from doctta_platform.store.shard_sets import ShardSet, ShardSets

_CONTENTS_FILE = "contents.json"


@dataclass(frozen=True)
class Entry:
    id: str
    file: str
    """Where it was read from."""
    content_key: str
    text_key: str
    labels_key: str | None
    scan_checksum: str | None
    """Of the PDF or image, so that one sent again needs no OCR."""
    pages: int
    words: int
    is_text: bool
    has_images: bool
    labels: dict[str, int]
    """How many entities it has of each."""
    part: str = ""
    """A document whose labels changed is also in an earlier part, where it no longer counts."""


@dataclass(frozen=True)
class Contents:
    entries: list[Entry] = field(default_factory=list)
    fields: Fields = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """As it was when it was opened."""

    name: str
    shard_sets: ShardSets
    contents: Contents
    as_read: Tagged | None = None

    @property
    def entries(self) -> list[Entry]:
        return self.contents.entries

    def documents(
        self, ids: Container[str] | None = None, images: bool = False
    ) -> Iterator[LabelledDocument]:
        by_part: dict[str, set[str]] = {}
        for entry in self.entries:
            if ids is None or entry.id in ids:
                by_part.setdefault(entry.part, set()).add(entry.id)
        for part, wanted in by_part.items():
            folder = self.shard_sets.folder / self.name / part
            stored = ShardSet.open(folder, "restore it from a backup").labelled_documents(images)
            yield from (one for one in stored if one.document.id in wanted)

    def replace_contents(self, contents: Contents) -> "Dataset | None":
        """The one step that makes an addition visible. None if another came in between."""
        file = self.shard_sets.folder / self.name / _CONTENTS_FILE
        swapped = swap(file, self.as_read, encode(contents))
        return Dataset(self.name, self.shard_sets, contents) if swapped else None


@dataclass(frozen=True)
class Datasets:
    shard_sets: ShardSets

    def named(self, name: str) -> Dataset:
        """Empty if nothing has been added to it."""
        file = self.shard_sets.folder / checked_name(name, "dataset") / _CONTENTS_FILE
        found = read_tagged(file)
        contents = decode(found.content, Contents, file) if found else Contents()
        return Dataset(name, self.shard_sets, contents, found)

    def existing(self, name: str) -> Dataset:
        dataset = self.named(name)
        if not dataset.entries:
            others = ", ".join(self.names())
            hint = f"it has {others}" if others else "make one with `data add`, or check --store"
            tenant = self.shard_sets.folder.parent.name
            raise NotFoundError(f"tenant {tenant} has no dataset {name!r}; {hint}")
        return dataset

    def names(self) -> list[str]:
        folder = self.shard_sets.folder
        return [name for name in children(folder) if (folder / name / _CONTENTS_FILE).is_file()]
