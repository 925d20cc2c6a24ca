"""The finished batches of a long `data add` or `predict`, from which it goes on after a kill."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from doctta_platform.filesystem.paths import StorePath, children, remove_tree, whole_file, writing
from doctta_platform.filesystem.scratch import scratch_folder

_WANTED = "wanted"


@dataclass(frozen=True)
class WorkFolder:
    """Anyone may remove it at any time. That costs only the work that was in it."""

    path: StorePath

    def open(self) -> set[str]:
        """Gives the names of the batches that it has."""
        with whole_file(self.path / _WANTED):
            pass
        return set(children(self.path))

    def put(self, name: str, write: Callable[[Path], None]) -> None:
        """A worker that outlives the folder must not bring documents' text back."""
        with scratch_folder() as scratch:
            write(scratch / name)
            if self._is_wanted():
                # It may be removed even now.
                with suppress(FileNotFoundError), writing(self.path / name) as staged:
                    shutil.move(scratch / name, staged)

    def copy(self, name: str, to: Path) -> None:
        if isinstance(self.path, Path):
            shutil.copyfile(self.path / name, to)
        else:
            (self.path / name).download(to)

    def remove(self) -> None:
        (self.path / _WANTED).unlink(missing_ok=True)
        remove_tree(self.path)
        if isinstance(self.path, Path):
            with suppress(OSError):
                self.path.parent.rmdir()

    def _is_wanted(self) -> bool:
        return (self.path / _WANTED).is_file()
