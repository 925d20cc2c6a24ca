"""A job's finished work, kept so that the same command can go on from it."""

import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from doctta_platform.errors import UserError
from doctta_platform.selection.trials import Trial, best_trial
from doctta_platform.store.files import now, read_record, write_record
from doctta_platform.training.orders import Outcome, RunFolder


@dataclass(frozen=True)
class JobRecord:
    created: str
    spec: dict[str, Any]
    datasets: dict[str, str]


@dataclass(frozen=True)
class Conclusion:
    """Written last: a job that has one is finished."""

    verdict: Literal["promoted", "kept-source"]
    reason: str
    source_version: int
    source_objective: float | None
    best_trial: int | None
    adapted_version: int | None


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / "ray.log"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def anafora(self) -> Path:
        return self.folder / "anafora"

    @contextmanager
    def running(self, spec: dict[str, Any], datasets: dict[str, str]) -> Iterator[None]:
        """Hold the job for this process. The system lets go of it if the process dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise UserError(f"job {self.id} is already running in another process") from None
        with held:
            if not (self.folder / "job.json").exists():
                write_record(self.folder / "job.json", JobRecord(now(), spec, datasets))
            yield

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.folder / "runs" / name)

    def trial_run(self, number: int) -> RunFolder:
        return self.run(f"trial-{number:03d}")

    def outcome(self, run: RunFolder) -> Outcome | None:
        file = run.path / "outcome.json"
        return read_record(file, Outcome) if file.exists() else None

    def record_outcome(self, run: RunFolder, outcome: Outcome) -> None:
        write_record(run.path / "outcome.json", outcome)

    def trials(self, except_numbers: Container[int] = ()) -> list[Trial]:
        files = {int(file.stem): file for file in (self.folder / "trials").glob("[0-9]*.json")}
        return [read_record(files[n], Trial) for n in sorted(files) if n not in except_numbers]

    def record_trial(self, trial: Trial) -> None:
        """Also deletes the weights of every trial that can no longer win."""
        write_record(self._trial_file(trial.number), trial)
        self.trial_run(trial.number).checkpoint.unlink(missing_ok=True)
        trials = self.trials()
        best = best_trial(trials)
        for loser in (other for other in trials if other is not best):
            self.drop_weights(self.trial_run(loser.number))

    def forget_trial(self, number: int) -> None:
        self._trial_file(number).unlink()

    def _trial_file(self, number: int) -> Path:
        return self.folder / "trials" / f"{number:03d}.json"

    def drop_weights(self, run: RunFolder) -> None:
        shutil.rmtree(run.model, ignore_errors=True)
        for file in run.path.glob(f"{run.checkpoint.stem}.*"):
            file.unlink(missing_ok=True)

    def conclusion(self) -> Conclusion | None:
        file = self.folder / "conclusion.json"
        return read_record(file, Conclusion) if file.exists() else None

    def conclude(self, conclusion: Conclusion) -> None:
        write_record(self.folder / "conclusion.json", conclusion)

    def drop_all_weights(self) -> None:
        """For a concluded job: what deserved keeping is a model version by now."""
        for run in (self.folder / "runs").glob("*"):
            self.drop_weights(RunFolder(run))
