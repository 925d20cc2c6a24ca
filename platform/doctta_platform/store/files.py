"""Stored files: JSON records that are whole or absent, checksums, and keys for finished work."""

import getpass
import hashlib
import json
import os
import random
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import StorePath, children, read_tagged, swap, whole_file
from doctta_platform.specs.validation import describe_mistake

FORMAT_VERSION = 6

ACTING_AS = ContextVar("acting_as", default="")
"""The key that a request came with."""

K = TypeVar("K")
T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(record: Any) -> bytes:
    """A dataclass as JSON."""
    fields = _adapter(type(record)).dump_python(record, mode="json")
    return json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2).encode()


def decode(content: bytes, kind: type[T], file: StorePath, **unstored: Any) -> T:
    """`unstored` are fields that follow from where the file is. Validators are given them too."""
    try:
        fields = json.loads(content)
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise UserError(f"{file} has format version {version}; upgrade doctta-platform")
        record: T = _adapter(kind).validate_python(fields | unstored, context=unstored)
    except ValidationError as error:
        raise DamagedError(f"{file} is damaged: {describe_mistake(error)}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedError(f"{file} is damaged: {error}") from None
    return record


def read_record(file: StorePath, kind: type[T]) -> T:
    return decode(file.read_bytes(), kind, file)


def find_record(file: StorePath, kind: type[T], **unstored: Any) -> T | None:
    found = read_tagged(file)
    return decode(found.content, kind, file, **unstored) if found else None


def write_record(file: StorePath, record: Any) -> None:
    with whole_file(file) as stream:
        stream.write(encode(record))


def create_record(file: StorePath, record: T) -> T:
    """The first writer wins. Gives the record that is then stored."""
    return change_record(file, type(record), lambda stored: stored or record)


def change_record(file: StorePath, kind: type[T], change: Callable[[T | None], T]) -> T:
    """Compare and swap. `change` is called again whenever another writer got in between."""
    while True:
        found = read_tagged(file)
        before = decode(found.content, kind, file) if found else None
        after = change(before)
        if after == before or swap(file, found, encode(after)):
            return after
        time.sleep(random.uniform(0, 0.05))


def those_readable(
    names: Iterable[K], read: Callable[[K], T], damaged: list[str] | None
) -> list[T]:
    """So that one damaged record hides no other, its error is added to `damaged`, if given."""
    found = []
    for name in names:
        try:
            found.append(read(name))
        except DamagedError as error:
            if damaged is None:
                raise
            damaged.append(str(error))
    return found


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksums_of(folder: Path) -> dict[str, str]:
    return {file.name: checksum(file) for file in sorted(folder.iterdir())}


def verify(folder: StorePath, checksums: Mapping[str, str], remedy: str) -> None:
    """Of objects on S3 only that they are there: to check more, we would have to fetch them."""
    present = set(children(folder))
    for name, expected in checksums.items():
        file = folder / name
        if name not in present or (isinstance(file, Path) and checksum(file) != expected):
            raise DamagedError(f"{file} is missing or damaged; {remedy}")


def key_of(*ingredients: Any) -> str:
    """A name for work that depends on exactly these JSON values."""
    return hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def who() -> str:
    """For the record. It is not proof: whoever can write to the store can write any name."""
    if named := ACTING_AS.get() or os.environ.get("DOCTTA_USER"):
        return named
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number only.
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
