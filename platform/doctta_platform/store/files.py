"""Stored files: JSON records that are whole or absent, checksums, and keys for finished work."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.validation import describe_mistake

FORMAT_VERSION = 3

T = TypeVar("T")


def write_record(file: Path, record: Any) -> None:
    """Write a dataclass as JSON."""
    fields = TypeAdapter(type(record)).dump_python(record, mode="json")
    with whole_file(file) as stream:
        stream.write(json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2).encode())


@contextmanager
def whole_file(file: Path) -> Iterator[IO[bytes]]:
    """A reader sees the old file or the new one, never a part."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def read_record(file: Path, kind: type[T]) -> T:
    try:
        fields = json.loads(file.read_bytes())
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise UserError(f"{file} has format version {version}; upgrade doctta-platform")
        return TypeAdapter(kind).validate_python(fields)
    except ValidationError as error:
        raise UserError(f"{file} is damaged: {describe_mistake(error)}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{file} is damaged: {error}") from None


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder to fill and then rename into place. If it is not renamed, it is removed."""
    folder = parent / f".{uuid.uuid4().hex}.partial"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def seal(folder: Path) -> dict[str, str]:
    """Flush a folder's files to the disk, and return their checksums for its manifest."""
    files = sorted(folder.iterdir())
    for file in files:
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())
    return {file.name: checksum(file) for file in files}


def verify(folder: Path, checksums: Mapping[str, str], remedy: str) -> None:
    for name, expected in checksums.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise UserError(f"{folder / name} is missing or damaged; {remedy}")


def key_of(*ingredients: Any) -> str:
    """A name for work that depends on exactly these JSON values."""
    return hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
