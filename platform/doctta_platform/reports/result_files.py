"""Results as JSON, JSON lines, CSV, Parquet or Label Studio tasks, written as they arrive."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.documents.document import Document
from doctta_platform.documents.field_tags import BETWEEN_VALUES
from doctta_platform.documents.shards import row_groups
from doctta_platform.errors import UserError
from doctta_platform.inference.results import FieldValue, Result
from doctta_platform.reports.label_studio import tasks_of
from doctta_platform.specs.fields import heading_of, table_of
from doctta_platform.tasks.findings import Answer, FoundEntity

Results = Iterable[tuple[Document, Result]]

_FORMULA_STARTS = ("=", "+", "-", "@")
_ENTITY_COLUMNS = (
    "document file label text normalised is_field page left top right bottom confidence"
)
_PLACE = [
    ("text", pa.string()),
    ("words", pa.list_(pa.int32())),
    ("page", pa.int32()),
    ("box", pa.list_(pa.float64())),
    ("confidence", pa.float64()),
]
_FIELD = [
    ("name", pa.string()),
    ("raw", pa.string()),
    ("normalised", pa.string()),
    ("amount", pa.float64()),
    ("entity", pa.int32()),
    ("confidence", pa.float64()),
    ("currency", pa.string()),
    ("reason", pa.string()),
]
_ROW = [("table", pa.string()), ("row", pa.int32())]
_NEEDS_REVIEW = [
    ("precision", pa.float64()),
    ("entities", pa.list_(pa.int32())),
    ("answers", pa.list_(pa.int32())),
    ("fields", pa.list_(pa.string())),
    ("reasons", pa.map_(pa.string(), pa.string())),
    ("rows", pa.list_(pa.struct([*_ROW, ("reason", pa.string())]))),
]
_SCHEMA = pa.schema(
    {
        "document": pa.string(),
        "file": pa.string(),
        "model": pa.string(),
        "version": pa.int32(),
        "words": pa.list_(pa.string()),
        "tags": pa.list_(pa.string()),
        "pages": pa.list_(pa.struct([("width", pa.float64()), ("height", pa.float64())])),
        "entities": pa.list_(pa.struct([("label", pa.string()), *_PLACE])),
        "fields": pa.list_(pa.struct(_FIELD)),
        "answers": pa.list_(pa.struct([("question", pa.string()), *_PLACE])),
        "calibrated": pa.bool_(),
        "needs_review": pa.struct(_NEEDS_REVIEW),
        "tables": pa.list_(pa.struct([*_ROW, *_FIELD])),
    }
)


def as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. After a ' it stays text."""
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
    ):
        return f"'{value}"
    return value


def write_json_list(items: Iterable[Any], stream: IO[bytes]) -> None:
    opening = "["
    for item in items:
        stream.write(f"{opening}\n{_json(item)}".encode())
        opening = ","
    stream.write(b"[]\n" if opening == "[" else b"\n]\n")


def _json(value: Any) -> str:
    return json.dumps(value, default=asdict, allow_nan=False)


def _write_json(results: Results, stream: IO[bytes]) -> None:
    write_json_list((result for _, result in results), stream)


def _write_jsonl(results: Results, stream: IO[bytes]) -> None:
    for _, result in results:
        stream.write(f"{_json(result)}\n".encode())


def _write_label_studio(results: Results, stream: IO[bytes]) -> None:
    write_json_list((task for pair in results for task in tasks_of(*pair)), stream)


def _csv(rows: Iterable[Iterable[Any]], stream: IO[bytes]) -> None:
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(as_cell, row))
        stream.write(line.getvalue().encode())


def _write_entities(results: Results, stream: IO[bytes]) -> None:
    for number, (_, result) in enumerate(results):
        columns = _ENTITY_COLUMNS.split() + ["needs_review"] * bool(result.needs_review)
        columns += ["currency", "reason"]
        # A document in which nothing was found still has a row.
        found = list(_entity_cells(result)) or [[None] * (len(columns) - 2)]
        rows = [[result.document, result.file, *cells] for cells in found]
        _csv(rows if number else [columns, *rows], stream)


def _entity_cells(result: Result) -> Iterator[list[Any]]:
    values = {one.entity: one for one in result.all_values()}
    labelled: list[tuple[str, FoundEntity | Answer]] = [(one.label, one) for one in result.entities]
    labelled += [(one.question, one) for one in result.answers]
    for index, (label, one) in enumerate(labelled):
        value = values.get(index)
        as_field = [value.normalised, "true"] if value else [None, "false"]
        cells = [label, one.text, *as_field, one.page, *(one.box or ("",) * 4), one.confidence]
        if review := result.needs_review:
            cells.append("true" if one.confidence < review.precision else "false")
        yield cells + ([value.currency, value.reason] if value else [None, None])


def _write_fields(results: Results, stream: IO[bytes]) -> None:
    def rows() -> Iterator[list[Any]]:
        for number, (_, result) in enumerate(results):
            amounts = [n for n in result.fields if result.field_types.get(n) == "amount"]
            review = result.needs_review
            if not number:
                yield [
                    "document",
                    "file",
                    *(f"{name}{part}" for name in result.fields for part in ("", " (raw)")),
                    *["needs review"] * bool(result.needs_review),
                    *(f"{name} (currency)" for name in amounts),
                    *["review reasons"] * bool(review),
                    *(f"{name} (confidence)" for name in result.fields if review),
                ]
            row: list[Any] = [result.document, result.file]
            for values in map(result.values_of, result.fields):
                for parts in ([one.normalised for one in values], [one.raw for one in values]):
                    texts = ("" if part is None else str(part) for part in parts)
                    row.append(parts[0] if len(parts) == 1 else f" {BETWEEN_VALUES} ".join(texts))
            if result.needs_review:
                row.append(f" {BETWEEN_VALUES} ".join(result.needs_review.fields))
            for values in map(result.values_of, amounts):
                row.append(f" {BETWEEN_VALUES} ".join(one.currency or "" for one in values))
            if review:
                reasons = (f"{name}: {reason}" for name, reason in review.reasons.items())
                row.append(f" {BETWEEN_VALUES} ".join(reasons))
                for values in map(result.values_of, result.fields):
                    row.append(min((one.confidence for one in values), default=None))
            yield row

    _csv(rows(), stream)


def _write_rows(results: Results, stream: IO[bytes]) -> None:
    def rows() -> Iterator[list[Any]]:
        for number, (_, result) in enumerate(results):
            review = result.needs_review
            columns = [name for name in result.field_types if table_of(name) in result.tables]
            if not number:
                yield [
                    "document",
                    "file",
                    *(f"{table} (row)" for table in result.tables),
                    *(f"{name}{part}" for name in columns for part in ("", " (raw)")),
                    *["review reason"] * bool(review),
                ]
            reasons = {(one.table, one.row): one.reason for one in review.rows} if review else {}
            for table, items in result.tables.items():
                if not items:
                    empty = [None] * (len(result.tables) + 2 * len(columns))
                    reason = [review.reasons.get(table)] if review else []
                    yield [result.document, result.file, *empty, *reason]
                for index, item in enumerate(items):
                    row: list[Any] = [result.document, result.file]
                    row += [index + 1 if name == table else None for name in result.tables]
                    for name in columns:
                        cell = item[heading_of(name)] if table_of(name) == table else None
                        row += [cell.normalised, cell.raw] if cell else [None, None]
                    yield row + [reasons.get((table, index))] * bool(review)

    _csv(rows(), stream)


def _write_parquet(results: Results, stream: IO[bytes]) -> None:
    def value(name: str, one: FieldValue) -> dict[str, Any]:
        text = None if one.normalised is None else str(one.normalised)
        amount = one.normalised if isinstance(one.normalised, float) else None
        return asdict(one) | {"name": name, "normalised": text, "amount": amount}

    def row(result: Result) -> dict[str, Any]:
        fields = [value(name, one) for name in result.fields for one in result.values_of(name)]
        cells = [
            value(name, one) | {"table": table, "row": index}
            for table, items in result.tables.items()
            for index, item in enumerate(items)
            for name, one in item.items()
            if one
        ]
        return asdict(result) | {"fields": fields, "tables": cells}

    with pq.ParquetWriter(stream, _SCHEMA, compression="zstd") as writer:
        for group in row_groups(row(result) for _, result in results):
            writer.write_table(pa.Table.from_pylist(group, _SCHEMA))


WRITERS: dict[str, Callable[[Results, IO[bytes]], None]] = {
    "json": _write_json,
    "jsonl": _write_jsonl,
    "csv": _write_entities,
    "fields-csv": _write_fields,
    "rows-csv": _write_rows,
    "parquet": _write_parquet,
    "label-studio": _write_label_studio,
}


def output_format(name: str | None, file: Path | None) -> str:
    """The one named, or else the file's suffix."""
    wanted = (name or (file.suffix[1:] if file else "")).strip().lower().replace("_", "-")
    if wanted not in WRITERS:
        problem = (
            f"there is no output format {wanted!r}"
            if name
            else f"{file}: its suffix names no format"
        )
        raise UserError(f"{problem}; give --format with one of {', '.join(WRITERS)}")
    return wanted
