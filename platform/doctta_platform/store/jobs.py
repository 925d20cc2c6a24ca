"""A job's state and its finished work, kept so that another driver can go on from it."""

import shutil
import time
import uuid
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.filesystem.paths import (
    StorePath,
    children,
    local_file,
    remove,
    remove_tree,
    walk,
    writing,
)
from doctta_platform.specs.search import Params
from doctta_platform.store.files import (
    change_record,
    create_record,
    find_record,
    now,
    read_record,
    who,
)
from doctta_platform.store.job_state import Command, Driver, Fence, JobState
from doctta_platform.store.runs import RunFolder, RunResult
from doctta_platform.store.trials import Trial, best_trial


@dataclass(frozen=True)
class JobRecord:
    created: str
    spec: dict[str, Any]
    datasets: dict[str, str]


@dataclass(frozen=True)
class Conclusion:
    """What a job decided."""

    verdict: Literal["promoted", "kept-source"]
    reason: str
    source_version: int
    source_objective: float | None
    best_trial: int | None
    adapted_version: int | None
    rival_version: int | None = None
    """The one that served, where the job had corrections."""

    def is_about(self, best: Trial | None) -> bool:
        """It is not if a trial that was run again has since become the best."""
        return self.best_trial == (best.number if best else None)


@dataclass(frozen=True)
class _Proposal:
    params: Params


@dataclass(frozen=True)
class Job:
    """A late writer cannot replace a result. Only a trial that ran out of memory is run again."""

    folder: StorePath
    fence: Fence | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def report(self) -> StorePath:
        return self.folder / "report.html"

    @property
    def anafora(self) -> StorePath:
        return self.folder / "anafora"

    @property
    def request_file(self) -> StorePath:
        return self.folder / "request.json"

    @property
    def bulk_request_file(self) -> StorePath:
        """That of a `data add` or a `predict`, which has no splits and no runs."""
        return self.folder / "bulk-request.json"

    @property
    def result_file(self) -> StorePath:
        return self.folder / "result.json"

    @property
    def state_file(self) -> StorePath:
        return self.folder / "state.json"

    def log(self, attempt: int) -> StorePath:
        return self.folder / "logs" / f"{attempt}.jsonl"

    def ray_log(self, attempt: int) -> StorePath:
        return self.folder / "logs" / f"{attempt}-ray.log"

    def state(self) -> JobState | None:
        """None for a cell of a comparison, and for a job of a format before 4."""
        stored = find_record(self.state_file, JobState)
        return stored.observed() if stored else None

    def claim(self, command: Command, model: str, where: str) -> Fence:
        """Begin an attempt, which shuts out all earlier ones."""
        driver, token = Driver.this_process(), uuid.uuid4().hex
        first = JobState(command, model, who(), now(), where, 1, token, time.time(), driver)

        def begin(before: JobState | None) -> JobState:
            if before is None:
                return first
            if before.observed().is_active:
                raise UserError(
                    f"job {self.id} is already running in another process; `jobs logs --follow`"
                    " shows it, and `jobs cancel` stops it"
                )
            return replace(
                first,
                attempt=before.attempt + 1,
                cpu_seconds=before.cpu_seconds,
                gpu_seconds=before.gpu_seconds,
            )

        return Fence(self.state_file, token, change_record(self.state_file, JobState, begin).by)

    def cancel(self) -> None:
        def stop(state: JobState | None) -> JobState:
            if state is None:
                raise UserError(f"job {self.id} is not running")
            # Also one that seems to have failed: its driver may yet wake.
            cancelled = replace(state, status="cancelled", error=f"cancelled by {who()}")
            return cancelled if state.is_active else state

        change_record(self.state_file, JobState, stop)

    def check_fence(self) -> None:
        if self.fence:
            self.fence.check()

    def record(self) -> JobRecord | None:
        return find_record(self.folder / "job.json", JobRecord)

    def describe(self, spec: dict[str, Any], datasets: dict[str, str]) -> None:
        self._create(self.folder / "job.json", JobRecord(now(), spec, datasets))

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.folder / "runs" / name, self.check_fence)

    def trial_run(self, number: int) -> RunFolder:
        return self.run(f"trial-{number:03d}")

    def outcome(self, run: RunFolder) -> RunResult | None:
        return find_record(run.path / "outcome.json", RunResult)

    def once(self, run: RunFolder, work: Callable[[], RunResult]) -> RunResult:
        """The run's stored result, or else the work's. A failure is raised, and not stored."""
        outcome = self.outcome(run) or work()
        if outcome.failure:
            raise JobFailedError(f"{run.name}: {outcome.failure}")
        self.record_outcome(run, outcome)
        return outcome

    def record_outcome(self, run: RunFolder, outcome: RunResult) -> None:
        self._create(run.path / "outcome.json", outcome)

    def settle_params(self, number: int, proposed: Params) -> Params:
        """A trial keeps the settings that it began with, so that its checkpoint still fits."""
        file = self.trial_run(number).path / "params.json"
        self.check_fence()
        return create_record(file, _Proposal(proposed)).params

    def trial_numbers(self) -> list[int]:
        stems = (name.removesuffix(".json") for name in children(self.folder / "trials"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def trials(self, except_numbers: Container[int] = ()) -> list[Trial]:
        wanted = (number for number in self.trial_numbers() if number not in except_numbers)
        return [read_record(self._trial_file(number), Trial) for number in wanted]

    def record_trial(self, trial: Trial) -> None:
        """Also deletes the weights of every trial that can no longer win."""
        self._create(self._trial_file(trial.number), trial)
        self.trial_run(trial.number).checkpoint.unlink(missing_ok=True)
        trials = self.trials()
        best = best_trial(trials)
        if best and best.number == trial.number:
            losers = [other.number for other in trials if other is not best]
        else:
            losers = [trial.number]
        for number in losers:
            self.drop_weights(self.trial_run(number))

    def copy_trials_from(self, other: "Job") -> None:
        """Their records and predictions, without weights."""
        for trial in other.trials(except_numbers=self.trial_numbers()):
            if not trial.ran_out_of_memory:
                theirs, ours = other.trial_run(trial.number), self.trial_run(trial.number)
                for part in (*theirs.predictions(), *theirs.predictions("disturbed")):
                    self.check_fence()
                    with local_file(part) as file, writing(ours.path / part.name) as copy:
                        shutil.copyfile(file, copy)
                self._create(
                    self._trial_file(trial.number), replace(trial, ran_in=trial.ran_in or other.id)
                )

    def forget_starved_trials(self) -> None:
        """Those that ran out of memory, which then run again with the same settings."""
        for trial in self.trials():
            if trial.ran_out_of_memory:
                self.check_fence()
                self._trial_file(trial.number).unlink()

    def drop_weights(self, run: RunFolder) -> None:
        remove_tree(run.model)
        run.checkpoint.unlink(missing_ok=True)

    def conclusion(self) -> Conclusion | None:
        return find_record(self.folder / "conclusion.json", Conclusion)

    def conclude(self, conclusion: Conclusion) -> None:
        def first_for_its_trial(before: Conclusion | None) -> Conclusion:
            self.check_fence()
            return before if before and before.best_trial == conclusion.best_trial else conclusion

        change_record(self.folder / "conclusion.json", Conclusion, first_for_its_trial)

    def drop_all_weights(self) -> None:
        """For a concluded job: what deserved keeping is a model version by now."""
        for name in children(self.folder / "runs"):
            self.drop_weights(self.run(name))

    def remove(self) -> None:
        """Last go the records that say what it read, by which an erasure finds what is left."""
        self.state_file.unlink(missing_ok=True)
        (self.folder / "conclusion.json").unlink(missing_ok=True)
        for name in {one.name.partition("/")[0] for one in walk(self.folder)}:
            if name not in ("request.json", "bulk-request.json", "job.json"):
                remove(self.folder / name)
        remove_tree(self.folder)

    def _trial_file(self, number: int) -> StorePath:
        return self.folder / "trials" / f"{number:03d}.json"

    def _create(self, file: StorePath, record: Any) -> None:
        self.check_fence()
        create_record(file, record)
