"""A full disk, which each library reports in its own way, as one line that names the place."""

import errno
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from doctta_platform.errors import JobFailedError, UserError

_WORDS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_TOP_OF_A_STORE = ("tenants", "shared", "deletions")


class DiskFullError(OSError):
    pass


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _is_full(error):
            raise
        tops = (one for one in (folder, *folder.parents) if one.name in _TOP_OF_A_STORE)
        if store := next((one.parent for one in tops if (one.parent / "tenants").is_dir()), None):
            raise DiskFullError(
                f"the store at {store} is full; `gc`, `data delete` and `models delete` make room"
            ) from None
        raise DiskFullError(f"the disk that holds {folder} is full") from None


@contextmanager
def writing_temporary_files(folder: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _is_full(error):
            raise
        raise DiskFullError(
            f"the temporary folder {folder or tempfile.gettempdir()} is full; make room there, or"
            " name another in TMPDIR"
        ) from None


class _TemporaryFile(io.FileIO):
    def write(self, content: Any) -> int:
        with writing_temporary_files():
            return super().write(content)


def temporary_file() -> io.BufferedRandom:
    """It has no name. Close its `raw` file to drop it without a last write, which may fail."""
    with writing_temporary_files(), tempfile.TemporaryFile(buffering=0) as file:
        return io.BufferedRandom(_TemporaryFile(os.dup(file.fileno()), "r+b"))


def _is_full(error: Exception) -> bool:
    """And not yet said to be."""
    is_ours = isinstance(error, DiskFullError | UserError | JobFailedError)
    return not is_ours and any(words in str(error) for words in _WORDS)
