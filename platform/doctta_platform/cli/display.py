"""Progress on stderr: a live bar in a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from doctta_platform.cli.output import printable
from doctta_platform.progress import Progress

_LINE_SECONDS = 30


class LineProgress(Progress):
    def __init__(self) -> None:
        # Held now: while Ray runs, sys.stderr is its log file.
        self.console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._stage = ""
        self._first_seen: tuple[float, float] | None = None
        self._printed_at = 0.0

    def note(self, text: str) -> None:
        self.console.print(printable(text), soft_wrap=True)

    def stage(self, name: str) -> None:
        self._stage, self._first_seen, self._printed_at = name, None, time.monotonic()
        self._show_stage(name)

    def advance(self, done: float, detail: str = "") -> None:
        if done <= 0:
            return
        # The rate is taken from the first sign of work, so a resumed stage is not flattered.
        self._first_seen = since, done_then = self._first_seen or (time.monotonic(), done)
        parts = [f"{done:.0%}", detail]
        if done > done_then:
            left = round((time.monotonic() - since) * (1 - done) / (done - done_then))
            parts.append(f"about {left // 60}:{left % 60:02d} left")
        self._show_advance(done, ", ".join(filter(None, parts)))

    def _show_stage(self, name: str) -> None:
        self.note(name)

    def _show_advance(self, done: float, text: str) -> None:
        if time.monotonic() - self._printed_at >= _LINE_SECONDS:
            self._printed_at = time.monotonic()
            self.note(f"{self._stage}: {text}")


class BarProgress(LineProgress):
    def __init__(self) -> None:
        super().__init__()
        self.bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}"),
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.fields[text]}"),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def _show_stage(self, name: str) -> None:
        for task in self.bar.task_ids:
            self.bar.remove_task(task)
        self.bar.add_task(name, total=None, text="")

    def _show_advance(self, done: float, text: str) -> None:
        self.bar.update(self.bar.task_ids[-1], total=1, completed=done, text=text)


@contextmanager
def progress_display() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield LineProgress()
        return
    display = BarProgress()
    with display.bar:
        yield display
