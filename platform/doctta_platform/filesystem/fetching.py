"""Copies of a user's files on S3, so that readers can treat them as any others."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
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
        self._copied: set[S3Path] = set()

    def local(self, paths: Sequence[StorePath]) -> list[Path]:
        return [path if isinstance(path, Path) else self._copy(path) for path in paths]

    def shown(self, text: str) -> str:
        """With each copy's name turned back into its object's."""
        text = text.replace(f"{self.under}/", "") if self.under else text
        return text.replace(f"{self.root}/", SCHEME)

    def _copy(self, path: S3Path) -> Path:
        path.check_reachable()
        objects = [path / one.name for one in walk(path)]
        if not objects and not (path.key and path.is_file()):
            raise UserError(f"{path}: there is no such object, and none under it")
        fresh = [one for one in objects or [path] if one not in self._copied]
        copies = list(map(self._reserve, fresh))
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for done, _ in enumerate(pool.map(S3Path.download, fresh, copies), 1):
                self.count(done, len(fresh))
        finally:
            pool.shutdown(cancel_futures=True)
        self._copied.update(fresh)
        return self._name_of(path)

    def _name_of(self, path: S3Path) -> Path:
        parts = [path.bucket, *path.key.split("/")]
        if ".." in parts:
            raise UserError(f"{path}: a key with '..' in it cannot be read; rename it")
        return self.root.joinpath(*parts)

    def _reserve(self, path: S3Path) -> Path:
        """Keys that differ on S3 may be one name on a disk."""
        copy = self._name_of(path)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.touch(exist_ok=False)
        except OSError as error:
            raise UserError(
                f"{path} cannot be a file's name here ({error.strerror}); rename it"
            ) from None
        return copy


@contextmanager
def fetching(count: Callable[[int, int], None], under: Path | None = None) -> Iterator[Fetched]:
    """Files that are `under` a folder are shown by their names within it."""
    with scratch_folder() as folder:
        fetched = Fetched(folder, count, under)
        try:
            yield fetched
        except UserError as error:
            raise UserError(fetched.shown(str(error))) from None
