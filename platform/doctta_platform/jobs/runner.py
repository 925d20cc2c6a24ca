"""Running a job of any kind: in this process, or through a driver elsewhere that is followed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

from doctta_platform.cluster.submission import ExitMessage, is_jobs_address, launcher_for
from doctta_platform.errors import JobFailedError
from doctta_platform.jobs.attempt import Attempt, attempting
from doctta_platform.jobs.resources import Demand, runs_in_process
from doctta_platform.jobs.status import follow, raise_unless_finished
from doctta_platform.progress import Progress
from doctta_platform.store.files import read_record, write_record
from doctta_platform.store.job_state import Command, Driver, Fence, JobState, StoppedError
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant

_POLL_SECONDS = 1


class Runnable(Protocol):
    """All that the runner knows of a job's plan."""

    @property
    def tenant(self) -> Tenant: ...

    @property
    def command(self) -> Command: ...

    @property
    def owner(self) -> Job:
        """The job that has the state, the log and the result."""

    @property
    def model(self) -> Model | None:
        """The one that it may add a version to."""

    def needs_workers(self) -> bool:
        """False once the store has all its work."""

    def demand(self) -> Demand: ...

    def save(self) -> None:
        """So that a driver with nothing but the store can run it."""

    def under(self, fence: Fence) -> Self:
        """Every write is then refused once another attempt has begun."""


P = TypeVar("P", bound=Runnable)
T = TypeVar("T")


@dataclass(frozen=True)
class Pipeline(Generic[P, T]):
    work: Callable[[P, Attempt], T]
    result: type[T]
    load: Callable[[Tenant, Job], P]
    """Reads the plan that `save` stored."""


def run(
    plan: P, pipeline: Pipeline[P, T], address: str | None, progress: Progress, detach: bool
) -> T | None:
    """Detached, it returns once the driver has seen that the job can be given its workers."""
    job, tenant, needs_workers = plan.owner, plan.tenant, plan.needs_workers()
    state = f"runs on {_where(plan, address)}" if needs_workers else "has already finished"
    progress.note(f"Job {job.id} {state}. Store: {tenant.store}, tenant {tenant.name}")
    if not (needs_workers and (detach or is_jobs_address(address))):
        with _claimed(plan, address) as fence:
            return drive(plan, pipeline, fence, address, progress)
    _hand_over(plan, address, progress)
    if detach:
        return None
    progress.note(f"Interrupting this leaves the job running; `jobs cancel {job.id}` stops it")
    raise_unless_finished(job.id, follow(job, progress))
    return read_record(job.result_file, pipeline.result)


def drive(
    plan: P, pipeline: Pipeline[P, T], fence: Fence, address: str | None, progress: Progress
) -> T:
    with attempting(plan.tenant, fence, address, progress) as attempt:
        result = pipeline.work(plan.under(fence), attempt)
        fence.check()
        write_record(plan.owner.result_file, result)
    return result


def _where(plan: Runnable, address: str | None) -> str:
    if runs_in_process(plan.demand(), address):
        return "this machine"
    return f"Ray at {address}" if address else "a private local Ray"


@contextmanager
def _claimed(plan: Runnable, address: str | None) -> Iterator[Fence]:
    model = plan.model
    fence = plan.owner.claim(plan.command, model.name if model else "", _where(plan, address))
    try:
        # After the claim: either this sees a deletion, or the deletion sees this job.
        plan.tenant.check_not_deleted()
        if model and (state := plan.owner.state()) and state.attempt > 1:
            model.shut_out_stopped_drivers()
        plan.save()
        yield fence
    except BaseException as error:
        _give_up(fence, str(error) or "interrupted")
        raise


def _hand_over(plan: Runnable, address: str | None, progress: Progress) -> None:
    job, tenant = plan.owner, plan.tenant
    progress.stage("Submitting")
    with launcher_for(address) as launcher, _claimed(plan, address) as fence:
        arguments = ["jobs", "drive", job.id, f"--token={fence.token}"]
        arguments += [f"--store={tenant.store}", f"--tenant={tenant.name}"]
        exit_message = launcher.start(f"{tenant.name}.{job.id}.{fence.token[:8]}", arguments)
        state = _await_acceptance(fence, exit_message)
    if not state.is_active:
        raise_unless_finished(job.id, state)


def _give_up(fence: Fence, reason: str) -> None:
    """Unless a driver has recorded an end, or has taken the job over from this process."""

    def failed(state: JobState) -> JobState:
        is_ours = state.is_active and state.driver == Driver.this_process()
        return replace(state, status="failed", error=reason, driver=None) if is_ours else state

    with suppress(OSError, StoppedError):
        fence.change(failed)


def _await_acceptance(fence: Fence, exit_message: ExitMessage) -> JobState:
    submitter = Driver.this_process()

    def kept_alive(state: JobState) -> JobState:
        return replace(state, heartbeat=time.time()) if state.driver == submitter else state

    while True:
        ended = exit_message()
        state = fence.change(kept_alive).observed()
        if state.accepted or not state.is_active:
            return state
        if ended is not None:
            raise JobFailedError(f"the job's driver could not start: {ended}")
        time.sleep(_POLL_SECONDS)
