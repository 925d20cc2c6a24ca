"""Each command's pipeline, and the ways to start one: anew, again, or as another's driver."""

from typing import Any, cast

from pydantic import TypeAdapter

from doctta_platform.data.ingest import Added
from doctta_platform.errors import UserError
from doctta_platform.jobs import runner
from doctta_platform.jobs.attempt import attempting
from doctta_platform.jobs.status import JobDetails, details_of, find_job, view_of
from doctta_platform.model_ops.predicting import Written
from doctta_platform.pipelines import bulk
from doctta_platform.pipelines.compare import ComparisonTable, compare
from doctta_platform.pipelines.plan import Plan, stored_needs
from doctta_platform.pipelines.preflight import checked
from doctta_platform.pipelines.sweep import sweep
from doctta_platform.pipelines.train import Trained, train
from doctta_platform.progress import Progress
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.store.job_state import Command, Fence
from doctta_platform.store.tenant import Tenant

_PIPELINES: dict[Command, runner.Pipeline[Any, Any]] = {
    "train": runner.Pipeline(train, Trained, Plan.load),
    "sweep": runner.Pipeline(sweep, SweepSummary, Plan.load),
    "compare": runner.Pipeline(compare, ComparisonTable, Plan.load),
    "add": runner.Pipeline(bulk.add, Added, bulk.BulkPlan.load),
    "predict": runner.Pipeline(bulk.predict_all, Written, bulk.BulkPlan.load),
}


def run(
    plan: Plan | bulk.BulkPlan, address: str | None, progress: Progress, detach: bool = False
) -> Any:
    """Gives the command's result or, detached, the job as a `JobView`."""
    plan = checked(plan, address) if isinstance(plan, Plan) else plan
    result = runner.run(plan, _PIPELINES[plan.command], address, progress, detach)
    return view_of(plan.tenant, plan.owner) if detach else result


def resume(
    tenant: Tenant, name: str, address: str | None, progress: Progress, detach: bool = False
) -> JobDetails:
    job = find_job(tenant, name)
    trials = (trial for cell in stored_needs(job)[1] for trial in tenant.job_of(cell).trials())
    details = details_of(tenant, job)
    if details.status == "finished" and not any(trial.ran_out_of_memory for trial in trials):
        progress.note(f"Job {job.id} has already finished")
    else:
        run(_PIPELINES[cast(Command, details.command)].load(tenant, job), address, progress, detach)
    return details_of(tenant, job)


def result_of(details: JobDetails) -> Any:
    """Of a finished job, as its command gave it."""
    kind = _PIPELINES[cast(Command, details.command)].result
    return TypeAdapter(kind).validate_python(details.result)


def drive_stored(tenant: Tenant, job_id: str, token: str, address: str | None) -> None:
    """The driver's process of a job that was handed over."""
    job = tenant.job_of(job_id)
    state = job.state()
    fence = Fence(job.state_file, token, state.by if state else "")
    fence.check()
    assert state
    pipeline = _PIPELINES[state.command]
    try:
        plan = pipeline.load(tenant, job)
    except (UserError, OSError):
        # So that it is recorded as the job's failure.
        with attempting(tenant, fence, address, Progress()):
            raise
    runner.drive(plan, pipeline, fence, address, Progress())
