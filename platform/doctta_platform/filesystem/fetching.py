"""Copies of a user's files on S3, so that readers can treat them as any others."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, walk
from doctta_platform.filesystem.s3 import SCHEME, S3Path
from doctta_platform.filesystem.scratch import scratch_folder

_AT_ONCE = 8


@dataclass
class Fetched:
    root: Path
    count: Callable[[int, int], None]
    """Is told how many files are done, of how many."""
    under: Path | None

    def __post_init__(self) -> None:
        self._is_filled: dict[str, bool] = {}
        self._odd_keys: dict[str, S3Path] = {}
        """Of objects whose copy's name does not spell their key, as with `a//b`."""

    @property
    def has_copies(self) -> bool:
        return bool(self._is_filled)

    def local(
        self, paths: Sequence[StorePath], later: Callable[[str], bool] = lambda name: False
    ) -> list[Path]:
        """A copy that is left for `later` has only its name, size and date until it is filled."""
        here = [path if isinstance(path, Path) else self._lay_out(path) for path in paths]
        self._fill(name for name in self._is_filled if not later(name))
        return here

    def fill(self, copies: Iterable[Path]) -> None:
        if self.has_copies:
            self._fill(map(str, copies))

    def fill_all(self) -> None:
        self._fill(self._is_filled)

    def origin(self, file: Path) -> StorePath:
        """The object of which it is a copy, or else the file itself."""
        if not file.is_relative_to(self.root):
            return file
        bucket, _, key = file.relative_to(self.root).as_posix().partition("/")
        return self._odd_keys.get(str(file)) or S3Path(bucket, key)

    def shown(self, text: str) -> str:
        """With each copy's name turned back into its object's."""
        text = text.replace(f"{self.under}/", "") if self.under else text
        return text.replace(f"{self.root}/", SCHEME)

    def _lay_out(self, path: S3Path) -> Path:
        path.check_reachable()
        is_a_prefix = False
        for one in walk(path):
            is_a_prefix = True
            self._reserve(path / one.name, one.size, one.modified)
        if not is_a_prefix:
            if not (path.key and path.is_file()):
                raise UserError(f"{path}: there is no such object, and none under it")
            self._reserve(path, *path.size_and_date())
        return self._name_of(path)

    def _fill(self, copies: Iterable[str]) -> None:
        names = list(dict.fromkeys(name for name in copies if self._is_filled.get(name) is False))
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            begun = (pool.submit(self._download, Path(name)) for name in names)
            ahead = deque(islice(begun, 4 * _AT_ONCE))
            for done in range(1, len(names) + 1):
                ahead.popleft().result()
                ahead.extend(islice(begun, 1))
                if len(names) > 1:
                    self.count(done, len(names))
        finally:
            pool.shutdown(cancel_futures=True)
        self._is_filled.update(dict.fromkeys(names, True))

    def _download(self, copy: Path) -> None:
        origin, modified = self.origin(copy), copy.stat().st_mtime_ns
        assert isinstance(origin, S3Path)
        origin.download(copy)
        os.utime(copy, ns=(modified, modified))

    def _name_of(self, path: S3Path) -> Path:
        parts = [path.bucket, *path.key.split("/")]
        if ".." in parts:
            raise UserError(f"{path}: a key with '..' in it cannot be read; rename it")
        return self.root.joinpath(*parts)

    def _reserve(self, path: S3Path, size: int, modified: float) -> None:
        """Keys that differ on S3 may be one name on a disk."""
        copy = self._name_of(path)
        if str(copy) in self._is_filled and self.origin(copy) == path:
            return
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("xb") as stream:
                stream.truncate(size)
            os.utime(copy, (modified, modified))
        except OSError as error:
            raise UserError(
                f"{path} cannot be a file's name here ({error.strerror}); rename it"
            ) from None
        self._is_filled[str(copy)] = False
        if self.origin(copy) != path:
            self._odd_keys[str(copy)] = path


@contextmanager
def fetching(count: Callable[[int, int], None], under: Path | None = None) -> Iterator[Fetched]:
    """Files that are `under` a folder are shown by their names within it."""
    with scratch_folder() as folder:
        fetched = Fetched(folder, count, under)
        try:
            yield fetched
        except UserError as error:
            raise UserError(fetched.shown(str(error))) from None
