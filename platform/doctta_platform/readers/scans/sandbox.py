"""A second process for native libraries, so that their crash or hang costs one file."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil

from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_PAGES, refuse_too_many_pages
from doctta_platform.readers.scans.scan import Scan, Wanted

SECONDS_A_PAGE = 120
MEMORY_BYTES = 8 * 2**30

Library = Literal["pdf", "pictures"]
T = TypeVar("T")


class Sandbox:
    """The process starts on first use, and is replaced after it has died. Close it when done."""

    def __init__(self, seconds: float = SECONDS_A_PAGE, most_pages: int = MAX_PAGES) -> None:
        self._seconds, self._most_pages = seconds, most_pages
        self._executor: Any = None

    def scans(
        self,
        library: Library,
        file: Path | bytes,
        wanted: Wanted,
        where: Path | str,
        on_page: Callable[[int, int], None] = lambda done, total: None,
        start: int = 0,
    ) -> Iterator[Scan]:
        file = file.absolute() if isinstance(file, Path) else file
        count = self.count_pages(library, file, where)
        for index in range(start, count):
            place = f"{where}: page {index + 1}" if count > 1 else where
            yield self.run(place, _call, library, "read_page", file, index, wanted)
            on_page(index + 1, count)

    def count_pages(self, library: Library, file: Path | bytes, where: Path | str) -> int:
        count: int = self.run(where, _call, library, "count_pages", file)
        refuse_too_many_pages(count, where, self._most_pages)
        return count

    def run(self, where: Path | str, function: Callable[..., T], *arguments: Any) -> T:
        # Unlike multiprocessing, loky does not run the caller's script again in the new process.
        from loky import BrokenProcessPool, ProcessPoolExecutor

        if not self._executor:
            # loky renews a process whose memory has grown. OCR's networks alone should not count.
            warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
            self._executor = ProcessPoolExecutor(
                1,
                initializer=_confine,
                initargs=(os.getpid(),),
                env={"LOKY_MAX_MEMORY_LEAK_SIZE": "7e8"},
            )
        try:
            result: T = self._executor.submit(function, *arguments).result(self._seconds)
        except TimeoutError:
            problem = f"was not read within the limit of {self._seconds:g} s"
        except BrokenProcessPool:
            problem = "crashed the library that reads it; the file is probably damaged"
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
        except Exception as error:  # A decoder raises whatever a damaged file leads it to.
            why = str(error).strip() or type(error).__name__
            raise UserError(f"{where}: cannot be read: {why}") from None
        else:
            return result
        self.close()
        raise UserError(f"{where}: {problem}")

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _call(library: Library, function: str, *arguments: Any) -> Any:
    """By name, so that the caller never loads the library."""
    return getattr(import_module(f"{__package__}.{library}"), function)(*arguments)


def _end_with(parent: int) -> None:
    """A command that is killed cannot close this process, which would keep its pipes open."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _confine(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # The libraries print warnings of their own, and a crash prints its stack.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    if hasattr(psutil, "RLIMIT_DATA"):
        _, hard = psutil.Process().rlimit(psutil.RLIMIT_DATA)
        if hard == psutil.RLIM_INFINITY:
            psutil.Process().rlimit(psutil.RLIMIT_DATA, (MEMORY_BYTES, hard))
