"""`doctta-platform jobs`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.options import (
    DEFAULT_TENANT,
    AddressOption,
    DetachOption,
    JsonOption,
    StoreOption,
    TenantOption,
    UrlOption,
)
from doctta_platform.cli.output import print_json, print_table, printable
from doctta_platform.cli.results import print_result
from doctta_platform.cli.workspaces import open_workspace
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.jobs.status import JobDetails

app = typer.Typer(help="List, follow, cancel and resume jobs.")

IdArgument = Annotated[str, typer.Argument(metavar="JOB", help="Its id, or the start of it.")]


@app.command("list")
def list_jobs(
    everyone: Annotated[bool, typer.Option("--all", help="Of every tenant.")] = False,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """List jobs, oldest first."""
    from doctta_platform.jobs import status as jobs
    from doctta_platform.store.tenant import open_store, tenants_in

    if everyone and url is None:
        views = [view for one in tenants_in(open_store(store)) for view in jobs.list_jobs(one)]
    else:
        views = open_workspace(url, store, tenant).jobs()
    if as_json:
        print_json(views)
    elif not views:
        print("There are no jobs yet." if everyone else f"Tenant {tenant} has no jobs yet.")
    else:
        print_table(
            ["job", "tenant", "command", "status", "submitted", "trials done", "now"],
            (
                [
                    *(one.job, one.tenant, one.command, one.status, one.submitted, one.trials_done),
                    one.error or (one.stage and f"{one.stage} {one.progress:.0%}"),
                ]
                for one in views
            ),
        )


@app.command()
def show(
    job: IdArgument,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Show a job's state and, once it has finished, its result."""
    details = open_workspace(url, store, tenant).job(job)
    if as_json:
        print_json(details)
        return
    for key, value in asdict(details).items():
        if key != "result" and value not in ("", None):
            print(printable(f"{key.replace('_', ' ')}: {value}"))
    if details.result:
        _print_its_result(details)


@app.command()
def logs(
    job: IdArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Until it ends. Fails if the job does.")
    ] = False,
    of_ray: Annotated[
        bool, typer.Option("--ray", help="What Ray and the workers printed, instead.")
    ] = False,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Print what a job has said, in all its attempts."""
    from doctta_platform.jobs.status import LogLine, find_job, ray_log
    from doctta_platform.store.tenant import Tenant

    if of_ray and (follow or url):
        raise UserError("Ray's log cannot be followed, nor read with --url")
    workspace = open_workspace(url, store, tenant)
    lines = workspace.logs(job, follow)
    if of_ray:
        texts = ray_log(find_job(Tenant.open(store, tenant), job)).splitlines()
        lines = (LogLine("", "note", text) for text in texts)
    if as_json:
        print_json(list(lines))
    else:
        for line in lines:
            print(printable(f"{line.at} {line.text}".lstrip()), flush=True)
    if follow:
        workspace.job(job).raise_unless_finished()


@app.command()
def cancel(
    job: IdArgument,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Stop a job. Its finished work is kept for `jobs resume`."""
    from doctta_platform.cli.display import progress_display

    with progress_display() as progress:
        details = open_workspace(url, store, tenant, progress).cancel(job)
    if as_json:
        print_json(details)
    else:
        print(
            f"Job {details.job} is {details.status}. `jobs resume` goes on from its finished work."
        )


@app.command()
def resume(
    job: IdArgument,
    detach: DetachOption = False,
    address: AddressOption = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Go on with a job that failed or was cancelled. It repeats no finished trial."""
    from doctta_platform.cli.display import progress_display

    with progress_display() as progress:
        workspace = open_workspace(url, store, tenant, progress, address)
        details = (workspace.detached if detach else workspace).resume(job)
    if details.result and not as_json:
        _print_its_result(details)
    else:
        print_result(details, as_json)


@app.command()
def report(
    job: IdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", show_default="JOB.html, here")
    ] = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Copy a finished sweep's report out of the store."""
    workspace = open_workspace(url, store, tenant)
    found = workspace.job(job).job
    (file := output or Path(f"{Path(found).name}.html")).write_bytes(workspace.report(found))
    if as_json:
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

    print_result(result_of(details), as_json=False)
