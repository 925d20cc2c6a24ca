"""Documents as Parquet shards, all with one explicit schema."""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.documents.document import Document, LabelledDocument, Page, Question, Span
from doctta_platform.documents.tags import Entity
from doctta_platform.errors import DamagedError, cause_of
from doctta_platform.filesystem.paths import StorePath

DOCUMENTS_A_SHARD = 256
_DOCUMENTS_A_ROW_GROUP = 32
_UNPACKING = re.compile(
    "deserialize thrift|decompression failed|page integrity|Corrupt|end of stream"
)

_RANGES = pa.list_(pa.list_(pa.int32()))
ENTITIES = pa.list_(
    pa.struct(
        [("label", pa.string()), ("words", pa.list_(pa.int32())), ("trim", pa.list_(pa.int32()))]
    )
)
_CONTENT = {
    "id": pa.string(),
    "words": pa.list_(pa.string()),
    "boxes": pa.list_(pa.list_(pa.float64())),
    "word_pages": pa.list_(pa.int32()),
    "pages": pa.list_(pa.struct([("width", pa.float64()), ("height", pa.float64())])),
}
# Shards of format 1 lack the optional columns. A fingerprint counts one only where it is used.
_OPTIONAL_CONTENT = {
    "images": pa.list_(pa.binary()),
    "text": pa.string(),
    "offsets": _RANGES,
    "questions": pa.list_(pa.struct([("id", pa.string()), ("text", pa.string())])),
}
_OPTIONAL_LABELS = {
    "fields": pa.list_(pa.struct([("key", pa.string()), ("value", pa.string())])),
    "answers": pa.list_(pa.list_(pa.string())),
    "spans": pa.list_(pa.struct([("label", pa.string()), ("pieces", _RANGES)])),
    "placed": ENTITIES,
    "doubtful": ENTITIES,
    "marked": pa.list_(pa.string()),
}
SCHEMA = pa.schema(
    _CONTENT | _OPTIONAL_CONTENT | {"tags": pa.list_(pa.string())} | _OPTIONAL_LABELS
)
UNLABELLED_COLUMNS = [*_CONTENT, *_OPTIONAL_CONTENT]

Row = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class ShardSummary:
    documents: int
    blank_documents: int
    words: int
    content_fingerprint: str
    """Of everything but the labels, so what is keyed by it cannot depend on them."""
    labels_fingerprint: str


def write_shards(documents: Iterable[LabelledDocument], folder: Path) -> ShardSummary:
    """Holds one row group in memory at a time."""
    content, labels = hashlib.sha256(), hashlib.sha256()
    count = blank = words = 0
    for shard, numbered in groupby(enumerate(documents), lambda pair: pair[0] // DOCUMENTS_A_SHARD):
        file = folder / f"shard-{shard:05d}.parquet"
        with pq.ParquetWriter(file, SCHEMA, compression="zstd") as writer:
            for group in row_groups(labelled for _, labelled in numbered):
                rows = [row_of(labelled) for labelled in group]
                writer.write_table(pa.Table.from_pylist(rows, SCHEMA))
                for row in rows:
                    content.update(_as_bytes([row[n] for n in _CONTENT], row, _OPTIONAL_CONTENT))
                    labels.update(_as_bytes(row["tags"], row, _OPTIONAL_LABELS))
                count += len(group)
                blank += sum(not labelled.document.written_words() for labelled in group)
                words += sum(len(labelled.tags) for labelled in group)
    return ShardSummary(count, blank, words, content.hexdigest(), labels.hexdigest())


def row_groups(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while group := list(islice(remaining, _DOCUMENTS_A_ROW_GROUP)):
        yield group


@contextmanager
def opened_parquet(file: StorePath) -> Iterator[pq.ParquetFile]:
    # Reading ahead saves requests, but its threads can abort a process that exits just after.
    options = {"pre_buffer": not isinstance(file, Path), "page_checksum_verification": True}
    try:
        with file.open("rb") as stream, pq.ParquetFile(stream, **options) as parquet:
            yield parquet
    except (pa.ArrowInvalid, OSError) as error:
        # Arrow gives a plain OSError for a page that it cannot unpack.
        if isinstance(error, OSError) and not _UNPACKING.search(str(error)):
            raise
        raise DamagedError(f"{file} is damaged: {cause_of(error)}") from None


def read_batches(file: StorePath, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Holds two row groups at a time. A column that the file lacks is left out."""
    with opened_parquet(file) as parquet:
        for first in range(0, parquet.num_row_groups, 2):
            groups = range(first, min(first + 2, parquet.num_row_groups))
            yield from parquet.read_row_groups(groups, columns, use_threads=False).to_batches()


def read_rows(files: Iterable[StorePath], columns: Sequence[str] | None = None) -> Iterator[Row]:
    for file in files:
        for batch in read_batches(file, columns):
            yield from batch.to_pylist()


def read_rows_of(
    ids: Container[str], files: Iterable[StorePath], columns: Sequence[str] | None = None
) -> Iterator[Row]:
    """Unpacks only the row groups that have them, so one document of many is quick to get."""
    for file in files:
        with opened_parquet(file) as parquet:
            names = iter(parquet.read(["id"], use_threads=False)["id"].to_pylist())
            for group in range(parquet.num_row_groups):
                size = parquet.metadata.row_group(group).num_rows
                if any(wanted := [name in ids for name in islice(names, size)]):
                    rows = parquet.read_row_group(group, columns, use_threads=False)
                    yield from rows.filter(wanted).to_pylist()


def copy_without(file: StorePath, to: Path | IO[bytes], ids: Set[str]) -> list[Row]:
    """Any table with a column `id`, in its own schema. Gives any `words` of the rows left out."""
    left_out: list[Row] = []
    with (
        opened_parquet(file) as parquet,
        pq.ParquetWriter(to, parquet.schema_arrow, compression="zstd") as writer,
    ):
        for group in range(parquet.num_row_groups):
            table = parquet.read_row_group(group, use_threads=False)
            stays = [one not in ids for one in table["id"].to_pylist()]
            if "words" in table.column_names:
                left_out += table.select(["words"]).filter([not one for one in stays]).to_pylist()
            if any(stays):
                writer.write_table(table.filter(stays))
    return left_out


def document_from(row: Row) -> Document:
    return Document(
        id=row["id"],
        words=tuple(row["words"]),
        boxes=tuple(map(tuple, row["boxes"])),
        word_pages=tuple(row["word_pages"]),
        pages=tuple(Page(**page) for page in row["pages"]),
        images=tuple(row.get("images") or ()),
        text=row.get("text") or "",
        offsets=tuple(map(tuple, row.get("offsets") or ())),
        questions=tuple(Question(**question) for question in row.get("questions") or ()),
    )


def labelled_from(row: Row) -> LabelledDocument:
    spans = row.get("spans")
    if spans is not None:
        spans = tuple(Span(span["label"], tuple(map(tuple, span["pieces"]))) for span in spans)
    return LabelledDocument(
        document_from(row),
        tuple(row["tags"]),
        fields={field["key"]: field["value"] for field in row.get("fields") or ()},
        answers=tuple(map(tuple, row.get("answers") or ())),
        spans=spans,
        placed=None if row.get("placed") is None else entities_from(row["placed"]),
        doubtful=entities_from(row.get("doubtful") or ()),
        marked=tuple(row.get("marked") or ()),
    )


def entities_from(rows: Iterable[Row]) -> tuple[Entity, ...]:
    return tuple(Entity(row["label"], tuple(row["words"]), _trim_of(row)) for row in rows)


def _trim_of(entity: Row) -> tuple[int, int]:
    before, after = entity.get("trim") or (0, 0)
    return before, after


def row_of(labelled: LabelledDocument) -> Row:
    document = labelled.document
    return {
        "id": document.id,
        "words": document.words,
        "boxes": document.boxes,
        "word_pages": document.word_pages,
        "pages": [vars(page) for page in document.pages],
        "images": document.images or None,
        "text": document.text or None,
        "offsets": document.offsets or None,
        "questions": [vars(question) for question in document.questions] or None,
        "tags": labelled.tags,
        "fields": [{"key": key, "value": value} for key, value in labelled.fields.items()] or None,
        "answers": labelled.answers or None,
        "spans": None if labelled.spans is None else [vars(span) for span in labelled.spans],
        "placed": None if labelled.placed is None else list(map(vars, labelled.placed)),
        "doubtful": list(map(vars, labelled.doubtful)) or None,
        "marked": labelled.marked or None,
    }


def _as_bytes(required: Any, row: Row, optional: Iterable[str]) -> bytes:
    used = {name: row[name] for name in optional if row[name] is not None}
    values = [required, used] if used else required
    return json.dumps(values, default=lambda image: hashlib.sha256(image).hexdigest()).encode()
