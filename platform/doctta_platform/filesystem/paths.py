"""What can be done with a stored file, wherever it is. A write is whole or absent."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from filelock import FileLock

from doctta_platform.errors import UserError
from doctta_platform.filesystem.full_disk import DiskFullError, writing_to
from doctta_platform.filesystem.s3 import SCHEME, S3Path
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.specs.names import user_path

StorePath = Path | S3Path
Layered = StorePath | tuple[StorePath, ...]
"""A folder, or several that are read as one, a later one's file hiding an earlier one's."""

PARTIAL = ".partial"

T = TypeVar("T")

_URL = re.compile(r"([a-z][a-z0-9+]*)://(.*)", re.IGNORECASE | re.DOTALL)
_LOCK_SECONDS = 60


@dataclass(frozen=True)
class Stored:
    name: str
    """From the folder that was walked, with slashes."""
    size: int
    modified: float


@dataclass(frozen=True)
class Tagged:
    content: bytes
    tag: str | bytes
    """What `swap` needs to tell whether the file has changed since."""


def parse_path(text: str) -> StorePath:
    if not (url := _URL.fullmatch(text.strip())):
        return user_path(text)
    bucket, _, key = url[2].partition("/")
    if url[1].lower() != "s3" or not bucket:
        raise UserError(
            f"{text} is neither a folder nor {SCHEME}BUCKET/PREFIX; name the server of any other"
            " S3-compatible storage in AWS_ENDPOINT_URL"
        )
    return S3Path(bucket, key.strip("/"))


def children(folder: StorePath) -> list[str]:
    """The names in a folder, hidden ones aside. One that does not exist has none."""
    if isinstance(folder, S3Path):
        names = set(folder.children())
    else:
        names = {path.name for path in folder.glob("*")}
    return sorted(name for name in names if not name.startswith("."))


def walk(folder: StorePath) -> Iterator[Stored]:
    """Every file, at any depth."""
    if isinstance(folder, S3Path):
        yield from (Stored(*one) for one in folder.objects() if one[0][-1:] not in ("", "/"))
        return
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                facts = file.stat()
                yield Stored(file.relative_to(folder).as_posix(), facts.st_size, facts.st_mtime)


def remove_tree(folder: StorePath) -> None:
    if isinstance(folder, S3Path):
        folder.remove_all()
        return
    if folder.is_symlink():
        remove_tree(folder.resolve())
        folder.unlink()
    # Another process may be removing it too.
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def remove(path: StorePath) -> None:
    """A file or a folder, if it is there."""
    if path.is_file():
        path.unlink(missing_ok=True)
    else:
        remove_tree(path)


def making_room(write: Callable[[], T], doomed: Iterable[StorePath]) -> T:
    """A deletion writes a record first. On a full disk, what is doomed goes until that fits."""
    for path in doomed:
        with suppress(DiskFullError):
            return write()
        remove(path)
    return write()


@contextmanager
def staging_folder(near: StorePath) -> Iterator[Path]:
    """A local folder to write in before `commit`. What is left in it is removed."""
    if isinstance(near, S3Path):
        with scratch_folder() as folder:
            yield folder
        return
    folder = near / f".{uuid.uuid4().hex}{PARTIAL}"
    try:
        with writing_to(near):
            folder.mkdir(parents=True)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def commit(staged: Path, file: StorePath) -> None:
    """Move a file of a staging folder into place."""
    if isinstance(file, S3Path):
        file.upload(staged)
        return
    _flush(staged)
    file.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(file)


@contextmanager
def writing(file: StorePath) -> Iterator[Path]:
    """A local name to write to. A reader sees the old file or the new one, never a part."""
    with staging_folder(file.parent) as folder:
        yield folder / file.name
        commit(folder / file.name, file)


@contextmanager
def whole_file(file: StorePath) -> Iterator[IO[bytes]]:
    with writing(file) as staged, staged.open("wb") as stream:
        yield stream


@contextmanager
def writing_folder(folder: StorePath) -> Iterator[Path]:
    """Its files arrive one by one, so write a record afterwards to say that all have."""
    with staging_folder(folder.parent) as staged:
        yield staged
        for name in sorted(one.name for one in walk(staged)):
            commit(staged / name, folder / name)


@contextmanager
def local_file(file: StorePath) -> Iterator[Path]:
    if isinstance(file, Path):
        yield file
        return
    with scratch_folder() as folder:
        file.download(folder / file.name)
        yield folder / file.name


@contextmanager
def local_folder(folder: Layered) -> Iterator[Path]:
    """Of a folder that has only files. No copy outlives its use."""
    if isinstance(folder, Path):
        yield folder
        return
    with scratch_folder() as copy:
        layers = folder if isinstance(folder, tuple) else (folder,)
        for name, file in {name: one / name for one in layers for name in children(one)}.items():
            if isinstance(file, Path):
                (copy / name).symlink_to(file.absolute())
            else:
                file.download(copy / name)
        yield copy


def read_tagged(file: StorePath) -> Tagged | None:
    try:
        if isinstance(file, S3Path):
            return Tagged(*file.read_tagged())
        return Tagged(content := file.read_bytes(), content)
    except FileNotFoundError:
        return None


def swap(file: StorePath, before: Tagged | None, content: bytes) -> bool:
    """Write the file only if it is still as it was read, or still absent."""
    if isinstance(file, S3Path):
        return file.swap(str(before.tag) if before else None, content)
    if read_tagged(file) != before:
        return False
    # An erasure clears away what is being written. That is as good as losing the race.
    with staging_folder(file.parent) as folder, suppress(FileNotFoundError):
        (staged := folder / file.name).write_bytes(content)
        _flush(staged)
        with FileLock(file.parent / ".lock", timeout=_LOCK_SECONDS):
            if read_tagged(file) == before:
                staged.replace(file)
                return True
    return False


def _flush(file: Path) -> None:
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
