"""`doctta-platform jobs`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.data import print_added
from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import RunOptions, WorkspaceOptions
from doctta_platform.cli.options import DEFAULT_TENANT, AddressOption, StoreOption, TenantOption
from doctta_platform.cli.output import fail_if_left_out, print_json, print_table, printable
from doctta_platform.cli.results import print_result
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.jobs.status import JobDetails

app = typer.Typer(help="List, follow, cancel and resume jobs.")

IdArgument = Annotated[str, typer.Argument(metavar="JOB", help="Its id, or the start of it.")]


@app.command("list")
def list_jobs(
    shared: WorkspaceOptions,
    everyone: Annotated[bool, typer.Option("--all", help="Of every tenant.")] = False,
) -> None:
    """List jobs, oldest first."""
    from doctta_platform.jobs import status as jobs
    from doctta_platform.store.tenant import open_store, tenants_in

    damaged: list[str] = []
    if everyone and shared.url is None:
        views = [
            view
            for one in tenants_in(open_store(shared.store))
            for view in jobs.list_jobs(one, damaged)
        ]
    else:
        views = shared.workspace().jobs(damaged)
    if shared.as_json:
        print_json(views)
    elif not (views or damaged):
        print("There are no jobs yet." if everyone else f"Tenant {shared.tenant} has no jobs yet.")
    else:
        print_table(
            ["job", "tenant", "command", "status", "submitted", "trials done", "now"],
            (
                [
                    *(one.job, one.tenant, one.kind or one.command, one.status),
                    *(one.submitted, one.trials_done),
                    one.error or (one.stage and f"{one.stage} {one.progress:.0%}"),
                ]
                for one in views
            ),
        )
    fail_if_left_out(damaged, "job")


@app.command()
def show(shared: WorkspaceOptions, job: IdArgument) -> None:
    """Show a job's state and, once it has finished, its result."""
    details = shared.workspace().job(job)
    if shared.as_json:
        print_json(details)
        return
    for key, value in asdict(details).items():
        if key != "result" and value not in ("", None):
            print(printable(f"{key.replace('_', ' ')}: {value}"))
    if details.result:
        _print_its_result(details)


@app.command()
def logs(
    shared: WorkspaceOptions,
    job: IdArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Until it ends. Fails if the job does.")
    ] = False,
    of_ray: Annotated[
        bool, typer.Option("--ray", help="What Ray and the workers printed, instead.")
    ] = False,
) -> None:
    """Print what a job has said, in all its attempts."""
    from doctta_platform.jobs.status import LogLine, find_job, ray_log

    if of_ray and (follow or shared.url):
        raise UserError("Ray's log cannot be followed, nor read with --url")
    workspace = shared.workspace()
    lines = workspace.logs(job, follow)
    if of_ray:
        texts = ray_log(find_job(shared.open_tenant(), job)).splitlines()
        lines = (LogLine("", "note", text) for text in texts)
    if shared.as_json:
        print_json(list(lines))
    else:
        for line in lines:
            print(printable(f"{line.at} {line.text}".lstrip()), flush=True)
    if follow:
        workspace.job(job).raise_unless_finished()


@app.command()
def cancel(shared: WorkspaceOptions, job: IdArgument) -> None:
    """Stop a job. Its finished work is kept for `jobs resume`."""
    with progress_display() as progress:
        details = shared.workspace(progress).cancel(job)
    if shared.as_json:
        print_json(details)
    else:
        print(
            f"Job {details.job} is {details.status}. `jobs resume` goes on from its finished work."
        )


@app.command()
def resume(shared: RunOptions, job: IdArgument) -> None:
    """Go on with a job that failed or was cancelled. It repeats no finished trial."""
    with progress_display() as progress:
        details = shared.runner(progress).resume(job)
    if details.result and not shared.as_json:
        _print_its_result(details)
    else:
        print_result(details, shared.as_json)


@app.command()
def report(
    shared: WorkspaceOptions,
    job: IdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", show_default="JOB.html, here")
    ] = None,
) -> None:
    """Copy a finished sweep's report out of the store."""
    workspace = shared.workspace()
    found = workspace.job(job).job
    (file := output or Path(f"{Path(found).name}.html")).write_bytes(workspace.report(found))
    if shared.as_json:
        print_json({"job": found, "report": str(file)})
    else:
        print(printable(f"Report: {file}"))


@app.command(hidden=True)
def drive(
    job: IdArgument,
    token: Annotated[str, typer.Option()],
    address: AddressOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
) -> None:
    """The process that Ray Jobs starts."""
    from doctta_platform.pipelines.registry import drive_stored
    from doctta_platform.specs.connection import chosen_address
    from doctta_platform.store.tenant import Tenant

    drive_stored(Tenant.open(store, tenant), job, token, chosen_address(address))


def _print_its_result(details: "JobDetails") -> None:
    from doctta_platform.pipelines.registry import result_of

    if details.command == "add":
        print_added(result_of(details))
    else:
        print_result(result_of(details), as_json=False)
