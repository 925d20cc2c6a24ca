"""Temporary folders on this machine. A killed process's folders are cleared by the next one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from doctta_platform.filesystem.full_disk import writing_temporary_files

_PREFIX = "doctta-"
_IN_USE = ".in-use"


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    clear_abandoned(parent)
    with writing_temporary_files(parent):
        owned = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        # The lock gets its name only once it is held, or it could be taken for an abandoned one.
        with writing_temporary_files(parent), FileLock(owned / ".new", thread_local=False):
            (owned / ".new").rename(owned / _IN_USE)
            (folder := owned / "d").mkdir()
            yield folder
    finally:
        shutil.rmtree(owned, ignore_errors=True)


def clear_abandoned(parent: str | None = None) -> None:
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        try:
            if folder.lstat().st_uid == os.getuid() and (folder / _IN_USE).is_file():
                with FileLock(folder / _IN_USE, blocking=False):
                    shutil.rmtree(folder, ignore_errors=True)
        # The lock makes its folder again, and fails either way if another is removing it.
        except (Timeout, FileNotFoundError, FileExistsError):
            continue
