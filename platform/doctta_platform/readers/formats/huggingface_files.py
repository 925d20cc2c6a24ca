"""The rows of a Parquet file, and the names that `datasets` keeps for numbered tags."""

import io
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.errors import UserError
from doctta_platform.readers.files import read_json
from doctta_platform.readers.formats.parquet_size import refuse_too_large
from doctta_platform.readers.formats.shapes import member
from doctta_platform.readers.json_lines import JsonLines
from doctta_platform.readers.source import Source, parse_json

TAG_COLUMNS = ("ner_tags", "tags", "labels", "word_labels")


def is_parquet(source: Source) -> bool:
    return source.content.startswith(b"PAR1")


def rows_and_tag_names(source: Source) -> tuple[Iterable[tuple[str, Any]], list[str]]:
    if isinstance(source, JsonLines):
        return source.every_record(), _class_names(_info_beside(source))
    rows, info = _parquet(source) if is_parquet(source) else (source.records, None)
    return rows, _class_names(info or _info_beside(source))


def _parquet(source: Source) -> tuple[Iterator[tuple[str, Any]], Any]:
    """The rows, and the description of their features that `datasets` stores with them."""
    damaged = (pa.ArrowException, OSError, ValueError, OverflowError)
    try:
        parquet = pq.ParquetFile(io.BytesIO(source.content))
        refuse_too_large(source.content, parquet.metadata, source.file)
        info = (parquet.schema_arrow.metadata or {}).get(b"huggingface", b"{}").decode()
    except damaged as error:
        raise UserError(f"{source.file}: not readable as Parquet: {error}") from None

    def rows() -> Iterator[Any]:
        try:
            for batch in parquet.iter_batches(batch_size=16):
                yield from batch.to_pylist()
        except damaged as error:
            raise UserError(f"{source.file}: not readable as Parquet: {error}") from None

    places = (f"{source.file}: row {number}" for number in count(1))
    return zip(places, rows(), strict=False), member(parse_json(info, source.file), "info")


def _info_beside(source: Source) -> Any:
    file = source.file.with_name("dataset_info.json")
    return read_json(file) if file.is_file() else None


def _class_names(info: Any) -> list[str]:
    feature = member(member(info, "features"), *(name.replace("_", "") for name in TAG_COLUMNS))
    # A sequence of classes is written as an object with a feature, or as a list of one.
    feature = feature[0] if isinstance(feature, list) and feature else member(feature, "feature")
    names = member(feature, "names")
    return list(map(str, names)) if isinstance(names, list) else []
