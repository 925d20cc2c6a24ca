"""Running a job of any kind, from its request."""

from typing import Any, cast

from pydantic import TypeAdapter

from doctta_platform.errors import UserError
from doctta_platform.jobs.attempt import attempting
from doctta_platform.jobs.runner import Work, detach_job, drive, run_job
from doctta_platform.jobs.status import JobDetails, JobView, details_of, find_job, view_of
from doctta_platform.pipelines.compare import ComparisonTable, drive_comparison
from doctta_platform.pipelines.request import Request
from doctta_platform.pipelines.sweep import drive_sweep, request_sweep
from doctta_platform.pipelines.train import Trained, drive_training, request_training
from doctta_platform.progress import Progress
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.job_state import Command, Fence
from doctta_platform.store.tenant import Tenant

_KINDS: dict[Command, tuple[Work[Any], type]] = {
    "train": (drive_training, Trained),
    "sweep": (drive_sweep, SweepSummary),
    "compare": (drive_comparison, ComparisonTable),
}


def request_for(command: Command, spec: JobSpec, tenant: Tenant, progress: Progress) -> Request:
    return (request_training if command == "train" else request_sweep)(spec, tenant, progress)


def run(request: Request, address: str | None, progress: Progress, detach: bool = False) -> Any:
    """Gives the command's result or, detached, the job as a `JobView`."""
    work, result = _KINDS[request.command]
    if not detach:
        return run_job(request, work, result, address, progress)
    detach_job(request, work, address, progress)
    view: JobView | None = view_of(request.plan.tenant, request.job)
    return view


def resume(
    tenant: Tenant, name: str, address: str | None, progress: Progress, detach: bool = False
) -> JobDetails:
    job = find_job(tenant, name)
    if details_of(tenant, job).status == "finished":
        progress.note(f"Job {job.id} has already finished")
    else:
        run(Request.load(tenant, job), address, progress, detach)
    return details_of(tenant, job)


def result_of(details: JobDetails) -> Any:
    """Of a finished job, as its command gave it."""
    return TypeAdapter(_KINDS[cast(Command, details.command)][1]).validate_python(details.result)


def drive_stored(tenant: Tenant, job_id: str, token: str, address: str | None) -> None:
    """The driver's process of a job that was handed over."""
    job = tenant.job_of(job_id)
    state = job.state()
    fence = Fence(job.state_file, token, state.by if state else "")
    fence.check()
    try:
        request = Request.load(tenant, job)
    except (UserError, OSError):
        # So that it is recorded as the job's failure.
        with attempting(job, fence, address, Progress()):
            raise
    drive(request, fence, _KINDS[request.command][0], address, Progress())
