"""An addition that is too large for memory, made in steps that count all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from doctta_platform.filesystem.paths import remove_tree
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Contents, Dataset, Entry
from doctta_platform.store.entry_index import Segment


@dataclass(frozen=True, kw_only=True)
class Draft(Dataset):
    """A dataset as it will be. Its parts and its index are stored, but nothing names them yet."""

    base: Dataset
    parts: frozenset[str] = frozenset()
    last: Entry | None = None

    @classmethod
    def of(cls, base: Dataset) -> "Draft":
        return cls(base.name, base.shard_sets, base.contents, base=base)

    def with_entries(self, changed: Sequence[Entry], fields: Fields) -> "Draft | None":
        after = super().with_entries(changed, fields)
        if not isinstance(after, Draft):
            return None
        parts = self.parts | {entry.part for entry in changed}
        return replace(after, parts=parts, last=changed[-1] if changed else self.last)

    def replace_contents(self, contents: Contents) -> "Draft | None":
        if not contents.entries:
            return replace(self, contents=contents)
        try:
            index = self._index.with_entries(contents.entries)
        except FileNotFoundError as error:
            self._since_changed(error)
            return None
        self._remove_segments(kept=index)
        return replace(self, contents=replace(contents, entries=[], index=index))

    def reopened(self) -> Dataset:
        return now if (now := self.base.reopened()).contents != self.base.contents else self

    def commit(self) -> Dataset | None:
        """None if the dataset has changed since it was opened."""
        if self.contents == self.base.contents:
            return None if self.base.has_changed() else self.base
        if (after := self.base.replace_contents(self.contents)) or not self.last:
            return after
        # On S3, a swap whose answer was lost looks like a lost race once another has followed it.
        stands = (now := self.base.reopened()).find("id", [self.last.id]).get(self.last.id)
        return now if stands and self.last.part in (stands.part, *stands.earlier_parts) else None

    def discard(self) -> None:
        self._remove_segments(kept=[])
        for part in self.parts:
            remove_tree(self.folder / part)

    def _remove_segments(self, kept: Sequence[Segment]) -> None:
        for segment in {*self.contents.index} - {*kept, *self.base.contents.index}:
            (self._index.folder / segment.name).unlink(missing_ok=True)
