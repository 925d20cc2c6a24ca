"""Progress on stderr: a live bar in a terminal, plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from doctta_platform.cli.output import printable
from doctta_platform.progress import Progress

FIRST_LINE_SECONDS = 1.0
# A long stage says less, so that a night's log stays readable.
_LINE_SECONDS, _LINE_SECONDS_LATER, _LATER = 4.0, 30.0, 600.0


class LineProgress(Progress):
    def __init__(self, stage: str = "Starting") -> None:
        # Held now: while Ray runs, sys.stderr is its log file.
        self.console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._stage, self._began, self._advanced = stage, time.monotonic(), ""
        self._first_seen: tuple[float, float] | None = None
        self._next_line = self._began + FIRST_LINE_SECONDS

    def note(self, text: str) -> None:
        is_long = time.monotonic() - self._began > _LATER
        self._next_line = time.monotonic() + (_LINE_SECONDS_LATER if is_long else _LINE_SECONDS)
        self.console.print(printable(text), soft_wrap=True)

    def stage(self, name: str) -> None:
        self._stage, self._began, self._advanced = name, time.monotonic(), ""
        self._first_seen = None
        self._show_stage(name)

    def advance(self, done: float, detail: str = "") -> None:
        if done <= 0:
            return
        # The rate is taken from the first sign of work, so a resumed stage is not flattered.
        self._first_seen = since, done_then = self._first_seen or (time.monotonic(), done)
        parts = [f"{done:.0%}", detail]
        if done > done_then:
            left = (time.monotonic() - since) * (1 - done) / (done - done_then)
            parts.append(f"about {_clock(left)} left")
        self._advanced = ", ".join(filter(None, parts))

    def speak_until(self, ended: threading.Event) -> None:
        """Breaks any silence with how far the stage is or, failing that, how long it has run."""
        while not ended.wait(0.2):
            if time.monotonic() >= self._next_line:
                so_far = f"{_clock(time.monotonic() - self._began)} so far"
                self.note(f"{self._stage}: {self._advanced or so_far}")

    def _show_stage(self, name: str) -> None:
        self.note(name)


class BarProgress(LineProgress):
    def __init__(self, stage: str) -> None:
        super().__init__(stage)
        self.bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=20),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[text]}", markup=False),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._show_stage(stage)

    def advance(self, done: float, detail: str = "") -> None:
        super().advance(done, detail)
        if done > 0:
            self.bar.update(self._task, total=1, completed=done, text=self._advanced)

    def _show_stage(self, name: str) -> None:
        earlier, self._task = self.bar.task_ids, self.bar.add_task(name, total=None, text="")
        for task in earlier:
            self.bar.remove_task(task)


@contextmanager
def progress_display(stage: str = "Starting", bar: bool = True) -> Iterator[Progress]:
    """Enter it before any slow import. A bar would garble results that are printed meanwhile."""
    if bar and sys.stderr.isatty():
        display = BarProgress(stage)
        with display.bar:
            yield display
        return
    lines, ended = LineProgress(stage), threading.Event()
    speaker = threading.Thread(target=lines.speak_until, args=[ended], daemon=True)
    speaker.start()
    try:
        yield lines
    finally:
        ended.set()
        speaker.join()


def _clock(seconds: float) -> str:
    return "{}:{:02d}".format(*divmod(round(seconds), 60))
