"""Looking at jobs and stopping them. All of it goes through the store, and none through Ray."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from doctta_platform import legacy
from doctta_platform.errors import JobFailedError, NotFoundError, UserError
from doctta_platform.filesystem.paths import read_tagged
from doctta_platform.progress import Progress
from doctta_platform.store.files import those_readable
from doctta_platform.store.job_state import ACTIVE, JobState, Status
from doctta_platform.store.jobs import Job
from doctta_platform.store.origin import Origin
from doctta_platform.store.tenant import Tenant

_POLL_SECONDS = 1


@dataclass(frozen=True)
class JobView:
    """Its fields are the keys of `jobs list --json`."""

    job: str
    tenant: str
    command: str
    model: str
    status: Status
    submitted: str
    trials_done: int
    stage: str = ""
    progress: float = 0.0
    """Of the stage, from 0 to 1."""
    error: str = ""
    by: str = ""
    where: str = ""
    attempt: int = 0
    driver: str | None = None
    """Its host and process id, while there is one."""
    is_mistake: bool = False
    """It failed for its settings or data, so resuming it would fail again."""
    kind: str = ""
    """`command`, but it tells an `adapt` and a `learn` from other sweeps."""

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE


@dataclass(frozen=True)
class JobDetails(JobView):
    result: dict[str, Any] | None = None
    """What its command prints with `--json`, once it has finished; a comparison's in `rows`."""

    def raise_unless_finished(self) -> None:
        raise_unless_finished(self.job, self)


@dataclass(frozen=True)
class LogLine:
    at: str
    kind: Literal["note", "stage"]
    text: str

    def tell(self, progress: Progress) -> None:
        (progress.stage if self.kind == "stage" else progress.note)(self.text)


def view_of(tenant: Tenant, job: Job) -> JobView | None:
    """None for a cell of a comparison, which is shown as a whole."""
    if not (state := job.state()):
        record = job.record() if job.conclusion() else None
        if record is None:
            return None
        command = legacy.command_of_stateless_job(trials := len(job.trial_numbers()))
        model = record.spec["name"]
        view = JobView(job.id, tenant.name, command, model, "finished", record.created, trials)
        return replace(view, kind=_kind_of(job, command))
    return JobView(
        job=job.id,
        tenant=tenant.name,
        command=state.command,
        model=state.model,
        status=state.status,
        submitted=state.submitted,
        trials_done=len(job.trial_numbers()),
        stage="" if state.status == "finished" else state.stage,
        progress=1.0 if state.status == "finished" else state.done,
        error=state.error,
        by=state.by,
        where=state.where,
        attempt=state.attempt,
        driver=f"{state.driver.host}:{state.driver.pid}" if state.driver else None,
        is_mistake=state.is_mistake,
        kind=_kind_of(job, state.command),
    )


def _kind_of(job: Job, command: str) -> str:
    record = job.record() if command == "sweep" else None
    return Origin.of_adapting(record.spec).command if record else command


def list_jobs(tenant: Tenant, damaged: list[str] | None = None) -> list[JobView]:
    views = filter(None, those_readable(tenant.jobs(), partial(view_of, tenant), damaged))
    return sorted(views, key=lambda view: view.submitted)


def find_job(tenant: Tenant, name: str) -> Job:
    """By its id, or by a start of it that no other has."""
    if view_of(tenant, job := tenant.job_of(name)):
        return job
    found = [job for job in tenant.jobs() if job.id.startswith(name) and view_of(tenant, job)]
    if len(found) > 1:
        raise UserError(f"{name} could be any of: {', '.join(job.id for job in found)}")
    if not found:
        raise NotFoundError(f"tenant {tenant.name} has no job {name!r}; `jobs list` shows them")
    return found[0]


def details_of(tenant: Tenant, job: Job) -> JobDetails:
    if not (view := view_of(tenant, job)):
        raise UserError(f"job {job.id} has been deleted")
    stored = read_tagged(job.result_file) if view.status == "finished" else None
    result = json.loads(stored.content) if stored else None
    if result:
        del result["format_version"]
    return JobDetails(**vars(view), result=result)


def log_lines(job: Job, attempt: int) -> list[LogLine]:
    stored = read_tagged(job.log(attempt))
    return [LogLine(**json.loads(line)) for line in stored.content.splitlines()] if stored else []


def read_log(job: Job, follow: bool = False) -> Iterator[LogLine]:
    """Of all attempts. Followed, it ends when the job does."""
    for _, lines in _news(job, from_attempt=1):
        yield from lines
        if not follow:
            return


def ray_log(job: Job) -> str:
    state = job.state()
    files = [job.folder / "ray.log", *map(job.ray_log, range(1, state.attempt + 1 if state else 1))]
    logs = filter(None, map(read_tagged, files))
    return b"".join(log.content for log in logs).decode(errors="replace")


def follow(job: Job, progress: Progress) -> JobState | None:
    """Tells of the current attempt as its driver would, until the job ends."""
    state = job.state()
    for state, lines in _news(job, from_attempt=state.attempt if state else 1):  # noqa: B020
        for line in lines:
            line.tell(progress)
        if state and state.is_active and state.done and not lines:
            progress.advance(state.done, state.detail)
    return state


def raise_unless_finished(job: str, state: JobState | JobView | None) -> None:
    if state is None:
        raise JobFailedError(f"job {job} has been deleted")
    if state.status == "failed" and state.is_mistake:
        raise UserError(state.error)
    if state.status != "finished":
        raise JobFailedError(f"job {job} {state.status}: {state.error}; `jobs resume` goes on")


def cancel(tenant: Tenant, job: Job, progress: Progress) -> JobDetails:
    """It can promote nothing from the start of this, which returns once its driver has stopped."""
    before = job.state()
    if before is None or before.status == "finished":
        raise UserError(f"job {job.id} has finished; there is nothing to cancel")
    job.cancel()
    if before.model:
        tenant.models.named(before.model).shut_out_stopped_drivers()
    await_stop(job, progress)
    return details_of(tenant, job)


def await_stop(job: Job, progress: Progress) -> None:
    """At the latest, its lease runs out."""
    if (state := job.state()) and state.driver:
        progress.stage(f"Waiting for job {job.id} to stop")
    while (state := job.state()) and state.driver and not state.is_active:
        time.sleep(_POLL_SECONDS / 4)


def _news(job: Job, from_attempt: int) -> Iterator[tuple[JobState | None, list[LogLine]]]:
    attempt, told = from_attempt, 0
    while True:
        # The state first: a driver writes its last line before it says that it has ended.
        state, fresh = job.state(), list[LogLine]()
        for number in range(attempt, state.attempt + 1 if state else 0):
            lines = log_lines(job, number)
            fresh += lines[told if number == attempt else 0 :]
            attempt, told = number, len(lines)
        yield state, fresh
        if not (state and state.is_active):
            return
        time.sleep(_POLL_SECONDS)
