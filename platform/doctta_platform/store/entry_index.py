"""A dataset's older entries, as a small log-structured merge tree.

Each segment is an immutable Parquet file of keys and values, sorted by key, so a look-up reads one
row group of it. A new segment takes in the newest ones that are not much larger, which keeps their
number, and how often an entry is written again, logarithmic in the dataset's size.
"""

import hashlib
import heapq
import uuid
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from doctta_platform.documents.shards import opened_parquet
from doctta_platform.filesystem.paths import StorePath, writing
from doctta_platform.store.entries import Entry

By = Literal["id", "content_key", "scan_checksum"]
"""An id leads to its entry, and the other two to an id."""
_Pair = tuple[str, str]

_SCHEMA = pa.schema({"key": pa.string(), "value": pa.string()})
_ROWS_A_GROUP = 512
_MUCH_LARGER = 4
_LONGEST_KEY = 200
_ENTRY = TypeAdapter(Entry)


@dataclass(frozen=True)
class Segment:
    name: str
    entries: int
    """At most: one that was replaced counts twice."""


@dataclass(frozen=True)
class EntryIndex:
    folder: StorePath
    segments: Sequence[Segment]
    """The oldest first. A later one's entry replaces an earlier one's of the same id."""
    _last_read: dict[str, dict[str, str]] = field(default_factory=dict, compare=False, repr=False)
    """A row group of each segment, as ids that are tried in turn lie side by side."""

    def all(self) -> dict[str, Entry]:
        pairs = (pair for segment in self.segments for pair in self._pairs(segment))
        entries = (_ENTRY.validate_json(value) for key, value in pairs if key.startswith("id:"))
        return {entry.id: entry for entry in entries}

    def find(self, by: By, values: Iterable[str]) -> list[Entry]:
        if not self.segments:
            return []
        wanted = set(values)
        found = self._values({_key(by, value) for value in wanted})
        if by != "id":
            found = self._values({_key("id", one) for one in found})
        return [one for one in map(_ENTRY.validate_json, found) if getattr(one, by) in wanted]

    def with_entries(self, entries: Sequence[Entry]) -> list[Segment]:
        """Writes one segment, and gives those that then make up the index."""
        kept, count = list(self.segments), len(entries)
        newest_first: list[Iterable[_Pair]] = [sorted(dict(_pairs_of(entries)).items())]
        while kept and kept[-1].entries <= _MUCH_LARGER * count:
            count += kept[-1].entries
            newest_first.append(self._pairs(kept.pop()))
        merged = heapq.merge(*newest_first, key=itemgetter(0))
        distinct = (next(same) for _, same in groupby(merged, itemgetter(0)))
        segment = Segment(f"{uuid.uuid4().hex}.parquet", count)
        with (
            writing(self.folder / segment.name) as file,
            pq.ParquetWriter(
                file,
                _SCHEMA,
                compression="zstd",
                use_dictionary=False,
                write_statistics=["key"],
                write_page_checksum=True,
            ) as writer,
        ):
            while group := list(islice(distinct, _ROWS_A_GROUP)):
                writer.write_table(pa.table(list(zip(*group, strict=True)), schema=_SCHEMA))
        return [*kept, segment]

    def _values(self, keys: set[str]) -> list[str]:
        found: dict[str, str] = {}
        for segment in reversed(self.segments):
            found |= self._values_in(segment, keys - found.keys())
        return list(found.values())

    def _values_in(self, segment: Segment, keys: set[str]) -> dict[str, str]:
        rows = self._last_read.get(segment.name, {})
        found = {key: rows[key] for key in keys if key in rows}
        if rows:
            first, last = next(iter(rows)), next(reversed(rows))
            keys = {key for key in keys if not first <= key <= last}
        if not keys:
            return found
        with opened_parquet(self.folder / segment.name) as parquet:
            groups = range(parquet.num_row_groups)

            def first_key(group: int) -> str:
                return str(parquet.metadata.row_group(group).column(0).statistics.min)

            def group_of(key: str) -> int:
                return max(bisect_right(groups, key, key=first_key) - 1, 0)

            for group, own in groupby(sorted(keys), group_of):
                rows = self._last_read[segment.name] = dict(_read(parquet, group))
                found |= {key: rows[key] for key in own if key in rows}
        return found

    def _pairs(self, segment: Segment) -> Iterator[_Pair]:
        with opened_parquet(self.folder / segment.name) as parquet:
            for group in range(parquet.num_row_groups):
                yield from _read(parquet, group)


def _read(parquet: pq.ParquetFile, group: int) -> Iterator[_Pair]:
    return zip(*parquet.read_row_group(group, use_threads=False).to_pydict().values(), strict=True)


def _pairs_of(entries: Iterable[Entry]) -> Iterator[_Pair]:
    for entry in entries:
        yield _key("id", entry.id), _ENTRY.dump_json(entry).decode()
        yield _key("content_key", entry.content_key), entry.id
        if entry.scan_checksum:
            yield _key("scan_checksum", entry.scan_checksum), entry.id


def _key(by: By, value: str) -> str:
    # Parquet keeps no statistics of long strings.
    is_long = len(value) > _LONGEST_KEY
    return f"{by}:{hashlib.sha256(value.encode()).hexdigest() if is_long else value}"
