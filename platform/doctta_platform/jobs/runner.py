"""Running a request: in this process, or through a driver elsewhere that is then followed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.jobs.attempt import Attempt, attempting
from doctta_platform.jobs.status import follow, raise_unless_finished
from doctta_platform.pipelines.preflight import check_can_run, check_serving_can_compete
from doctta_platform.pipelines.request import Request, stored_needs
from doctta_platform.progress import Progress
from doctta_platform.store.files import read_record, write_record
from doctta_platform.store.job_state import Driver, Fence, JobState, StoppedError

if TYPE_CHECKING:
    from doctta_platform.cluster.submission import ExitMessage

T = TypeVar("T")
Work = Callable[[Request, Attempt], T]

_POLL_SECONDS = 1


def run_job(
    request: Request, work: Work[T], result: type[T], address: str | None, progress: Progress
) -> T:
    from doctta_platform.cluster.submission import is_jobs_address

    request, needs_workers = _checked(request, address, progress)
    if not (needs_workers and is_jobs_address(address)):
        with _claimed(request, address) as fence:
            return drive(request, fence, work, address, progress)
    _hand_over(request, address, progress)
    progress.note(
        f"Interrupting this leaves the job running; `jobs cancel {request.job.id}` stops it"
    )
    raise_unless_finished(request.job.id, follow(request.job, progress))
    return read_record(request.job.result_file, result)


def detach_job(request: Request, work: Work[T], address: str | None, progress: Progress) -> None:
    """Returns once the driver has seen that the request can be met."""
    request, needs_workers = _checked(request, address, progress)
    if needs_workers:
        _hand_over(request, address, progress)
    else:
        with _claimed(request, address) as fence:
            drive(request, fence, work, address, progress)


def drive(
    request: Request, fence: Fence, work: Work[T], address: str | None, progress: Progress
) -> T:
    with attempting(request.job, fence, address, progress) as attempt:
        for line in request.plan.splits.describe():
            attempt.note(line)
        result = work(request.under(fence), attempt)
        fence.check()
        write_record(request.job.result_file, result)
        request.job.drop_weights(request.job.run("encoder"))
    return result


def _checked(request: Request, address: str | None, progress: Progress) -> tuple[Request, bool]:
    """Names what mistakes it can, and says where the job runs."""
    tenant = request.plan.tenant
    if unfinished := request.unfinished():
        request = request.with_encoder()
        check_can_run(request.unfinished(), address)
        if request.command == "compare":
            _check_cells_are_free(request)
        else:
            check_serving_can_compete(request.plan, address)
    state = f"runs on {_place(address)}" if unfinished else "has already finished"
    progress.note(f"Job {request.job.id} {state}. Store: {tenant.store}, tenant {tenant.name}")
    return request, bool(unfinished)


def _check_cells_are_free(request: Request) -> None:
    ours = {plan.job.id for cell in request.unfinished() for plan in (cell, cell.baseline) if plan}
    for job in request.plan.tenant.jobs():
        state = job.state() if job != request.job else None
        if state and state.is_active and ours & stored_needs(job)[1]:
            raise UserError(f"job {job.id} is already running some of these runs; wait for it")


def _place(address: str | None) -> str:
    return f"Ray at {address}" if address else "a private local Ray"


@contextmanager
def _claimed(request: Request, address: str | None) -> Iterator[Fence]:
    plan = request.plan
    fence = request.job.claim(request.command, plan.spec.name, _place(address))
    try:
        # After the claim: either this sees a deletion, or the deletion sees this job.
        plan.tenant.check_not_deleted()
        if (state := request.job.state()) and state.attempt > 1:
            plan.model.shut_out_stopped_drivers()
        request.save()
        yield fence
    except BaseException as error:
        _give_up(fence, str(error) or "interrupted")
        raise


def _give_up(fence: Fence, reason: str) -> None:
    """Unless a driver has recorded an end, or has taken the job over from this process."""

    def failed(state: JobState) -> JobState:
        is_ours = state.is_active and state.driver == Driver.this_process()
        return replace(state, status="failed", error=reason, driver=None) if is_ours else state

    with suppress(OSError, StoppedError):
        fence.change(failed)


def _hand_over(request: Request, address: str | None, progress: Progress) -> None:
    from doctta_platform.cluster.submission import launcher_for

    job, tenant = request.job, request.plan.tenant
    progress.stage("Submitting")
    with launcher_for(address) as launcher, _claimed(request, address) as fence:
        arguments = ["jobs", "drive", job.id, f"--token={fence.token}"]
        arguments += [f"--store={tenant.store}", f"--tenant={tenant.name}"]
        exit_message = launcher.start(f"{tenant.name}.{job.id}.{fence.token[:8]}", arguments)
        state = _await_acceptance(fence, exit_message)
    if not state.is_active:
        raise_unless_finished(job.id, state)


def _await_acceptance(fence: Fence, exit_message: "ExitMessage") -> JobState:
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
