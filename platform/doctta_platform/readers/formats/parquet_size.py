"""How large a Parquet file is once decoded, found without decoding it."""

import io
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_FILE_BYTES

_MOST_BYTES = 2_000_000_000
_MOST_VALUES = 100_000_000
_MOST_GROWTH = 1000
_BYTES_A_VALUE = 8


def refuse_too_large(content: bytes, metadata: Any, file: Path) -> None:
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [[group.column(n) for group in groups] for n in range(metadata.num_columns)]
    if sum(one.num_values for column in chunks for one in column) > _MOST_VALUES:
        raise UserError(f"{file}: unpacks to over 100 million values; split it")
    most = min(max(_MOST_GROWTH * len(content), MAX_FILE_BYTES), _MOST_BYTES)
    packed = sum(group.total_byte_size for group in groups)
    if packed > most or any(size > most for size in accumulate(_sizes(content, metadata, chunks))):
        raise UserError(
            f"{file}: unpacks to over {most // 10**6:,} MB, the limit at its size; split it"
        )


def _sizes(content: bytes, metadata: Any, chunks: list[list[Any]]) -> Iterator[int]:
    """A dictionary stores a string once, however often it comes, and the footer counts it once."""
    in_dictionaries, prefixed = [], []
    for number, own in enumerate(chunks):
        column = metadata.schema.column(number)
        yield sum(one.num_values for one in own) * max(column.length, _BYTES_A_VALUE)
        encodings = {name for one in own for name in one.encodings}
        if column.physical_type != "BYTE_ARRAY":
            continue
        if "DELTA_BYTE_ARRAY" in encodings:
            prefixed.append(column.path)
        elif encodings & {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}:
            in_dictionaries.append(column.path)
        else:
            yield sum(one.total_uncompressed_size for one in own)
    parquet = pq.ParquetFile(io.BytesIO(content), read_dictionary=in_dictionaries)
    # Strings that repeat the one before cannot be measured unread, so they come a row at a time.
    for columns, rows in ((in_dictionaries, 1024), (prefixed, 1)):
        for batch in parquet.iter_batches(rows, columns=columns) if columns else ():
            yield sum(map(_decoded_bytes, batch.columns))


def _decoded_bytes(array: Any) -> int:
    if isinstance(array, pa.ExtensionArray):
        return _decoded_bytes(array.storage)
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_decoded_bytes, array.flatten()))
    return _decoded_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
