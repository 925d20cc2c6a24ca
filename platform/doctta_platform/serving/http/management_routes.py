"""The routes for a tenant's models, datasets and jobs. Each gives its command's JSON."""

import asyncio
import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field
from pydantic_core import to_json
from starlette.datastructures import UploadFile

from doctta_platform.api.remote import DAMAGED_HEADER
from doctta_platform.api.workspace import Workspace
from doctta_platform.data.ingest import Added
from doctta_platform.data.summary import DatasetSummary, Item
from doctta_platform.errors import UserError
from doctta_platform.jobs.status import JobDetails, JobView, LogLine, find_job
from doctta_platform.serving.http import tenant_work
from doctta_platform.serving.http.bodies import described, files_in, form_of, parsed, texts_in
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.http.tenant_work import DataOptions, JobSubmission
from doctta_platform.serving.problems import RefusedError
from doctta_platform.serving.uploads import reserve, upload_folder
from doctta_platform.specs.names import checked_name
from doctta_platform.specs.settings import Settings
from doctta_platform.store.models import Promotion
from doctta_platform.store.tenant import Tenant

router = APIRouter()

_MOST_FILES = 10_000


def _workspace(tenant: str, gateway: TheGateway) -> Workspace:
    return Workspace(str(gateway.store), tenant, address="local")


def _tenant(tenant: str, gateway: TheGateway) -> Tenant:
    return Tenant.open(str(gateway.store), tenant)


Own = Annotated[Workspace, Depends(_workspace)]
TheTenant = Annotated[Tenant, Depends(_tenant)]


class Serving(Settings):
    version: int = Field(examples=[1])


@router.get("/models", response_model=list[dict[str, Any]])
def list_models(own: Own, gateway: TheGateway, name: str | None = None) -> Response:
    """List the versions of every model, or of the one named: what made each, and which serves."""
    versions = own.versions(name, damaged := list[str]())
    return _listing(list(map(_for_a_tenant, versions)), damaged, gateway)


@router.get("/models/{name}")
def show_model(name: str, own: Own, version: int | None = None) -> dict[str, Any]:
    """Show how a version was made: by default, the one that serves."""
    return _for_a_tenant(own.version(name, version))


@router.get("/models/{name}/history")
def history(name: str, own: Own) -> list[Promotion]:
    """List a model's promotions and rollbacks, and who made each."""
    return [replace(one, by=_who(one.by)) for one in own.promotions(name)]


@router.post("/models/{name}/promote", openapi_extra=described(Serving))
async def promote(
    tenant: str, name: str, request: Request, own: Own, gateway: TheGateway
) -> dict[str, Any]:
    """Make a version the one that serves."""
    version = parsed(Serving, await request.body()).version
    await asyncio.to_thread(own.promote, name, version)
    gateway.versions.look_again(tenant, name)
    return {"model": name, "version": version}


@router.post("/models/{name}/rollback")
async def rollback(tenant: str, name: str, own: Own, gateway: TheGateway) -> dict[str, Any]:
    """Undo the last promotion, so that the version before it serves again."""
    version = await asyncio.to_thread(own.roll_back, name)
    gateway.versions.look_again(tenant, name)
    return {"model": name, "version": version}


@router.get("/datasets", response_model=list[DatasetSummary])
def list_datasets(own: Own, gateway: TheGateway) -> Response:
    """List the datasets, with their sizes and labels."""
    return _listing(own.datasets(damaged := list[str]()), damaged, gateway)


@router.get("/datasets/{name}")
def show_dataset(name: str, own: Own) -> DatasetSummary:
    """Show a dataset's size, labels and fields."""
    return own.dataset(name)


@router.get("/datasets/{name}/documents")
def list_documents(
    name: str, own: Own, start: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> list[Item]:
    """List up to 500 of a dataset's documents, from the one at `start`."""
    return list(islice(own.documents(name), start, start + 500))


@router.post(
    "/datasets/{name}",
    response_model=Added,
    openapi_extra=described(file="files", picture="files", values="files", options="text"),
)
async def add_data(name: str, request: Request, tenant: TheTenant, gateway: TheGateway) -> Response:
    """Add documents to a dataset, which is made if it is new.

    `values` is a CSV of their fields' values. `options` is JSON, with those of `data add`.
    """
    checked_name(name, "dataset")
    # Refused before its body is taken, as waiting uploads would fill the disk.
    if (turn := gateway.uploads.turn_of[tenant.name]).locked():
        raise RefusedError(429, "another upload of yours is being read", retry_after=5)
    async with turn:
        with upload_folder() as folder:
            work = await _received(request, tenant, name, folder)
            return _json(await gateway.uploads.run(work), gateway)


async def _received(request: Request, tenant: Tenant, name: str, folder: Path) -> Callable[[], Any]:
    async with form_of(request, _MOST_FILES, "file", "picture", "values", "options") as form:
        options = parsed(DataOptions, next(iter(texts_in(form, "options")), "{}"))
        files, pictures, tables = [
            await asyncio.to_thread(_save, files_in(form, part), folder)
            for part in ("file", "picture", "values")
        ]
    if not (files or tables or options.fields or options.locale or options.rules):
        raise UserError("send the documents as parts named `file`")
    return partial(tenant_work.add_uploads, tenant, name, folder, pictures, tables, options)


@router.get("/jobs", response_model=list[JobView])
def list_jobs(own: Own, gateway: TheGateway) -> Response:
    """List the jobs, oldest first."""
    jobs = own.jobs(damaged := list[str]())
    return _listing(list(map(_without_hosts, jobs)), damaged, gateway)


@router.post(
    "/jobs", response_model=JobView, status_code=202, openapi_extra=described(JobSubmission)
)
async def submit(request: Request, tenant: TheTenant, gateway: TheGateway) -> Response:
    """Train or adapt a model. It answers once the job is under way."""
    return await submitted(parsed(JobSubmission, await request.body()), tenant, gateway)


async def submitted(submission: JobSubmission, tenant: Tenant, gateway: Gateway) -> Response:
    site = gateway.site
    await asyncio.to_thread(submission.checked, site.preset, tenant)
    work = partial(tenant_work.submit, tenant, submission, site.preset, site.jobs_address)
    return _json(
        _without_hosts(await gateway.submissions.run_in_turn(tenant.name, work)), gateway, 202
    )


@router.get("/jobs/{job}", response_model=JobDetails)
def show_job(job: str, own: Own, gateway: TheGateway) -> Response:
    """Show a job's state and, once it has finished, its result."""
    return _json(_without_hosts(own.job(job)), gateway)


@router.get("/jobs/{job}/logs", response_model=list[LogLine])
def logs(job: str, own: Own, gateway: TheGateway) -> Response:
    """Give what a job has said, in all its attempts."""
    return _json(list(own.logs(job)), gateway)


@router.get("/jobs/{job}/report", response_class=HTMLResponse)
def report(job: str, own: Own, gateway: TheGateway) -> Response:
    """Give a finished adaptation's report, as one HTML page."""
    page = gateway.without_store(own.report(job).decode())
    return HTMLResponse(page, headers={"Content-Security-Policy": "sandbox"})


@router.post("/jobs/{job}/cancel", response_model=JobDetails)
def cancel(job: str, own: Own, gateway: TheGateway) -> Response:
    """Stop a job. Its finished work is kept, so that it can be resumed."""
    return _json(_without_hosts(own.cancel(job)), gateway)


@router.post("/jobs/{job}/resume", response_model=JobDetails)
async def resume(job: str, tenant: TheTenant, gateway: TheGateway) -> Response:
    """Go on with a job that failed or was cancelled, from its finished work."""
    found = await asyncio.to_thread(find_job, tenant, job)
    work = partial(tenant_work.resume, tenant, found.id, gateway.site.jobs_address)
    return _json(_without_hosts(await gateway.submissions.run_in_turn(tenant.name, work)), gateway)


def _save(uploads: list[UploadFile], folder: Path) -> list[Path]:
    files = [reserve(folder, upload.filename or "") for upload in uploads]
    for upload, file in zip(uploads, files, strict=True):
        with file.open("wb") as stream:
            shutil.copyfileobj(upload.file, stream)
    return files


def _json(value: Any, gateway: Gateway, status: int = 200) -> Response:
    content = gateway.without_store(to_json(value).decode())
    return Response(content, status, media_type="application/json")


def _listing(items: list[Any], damaged: list[str], gateway: Gateway) -> Response:
    response = _json(items, gateway)
    if damaged:
        problems = [gateway.without_store(one)[:300] for one in damaged[:10]]
        response.headers[DAMAGED_HEADER] = json.dumps(problems)
    return response


def _for_a_tenant(version: dict[str, Any]) -> dict[str, Any]:
    """Its settings and job may name the operator's folders, or another tenant's models."""
    own = {key: value for key, value in version["settings"].items() if key in ("method", "adapt")}
    return version | {
        "settings": own,
        "job": version["job"] if version["kind"] == "adapted" else "",
    }


def _without_hosts(job: JobView) -> JobView:
    """An error that is not the tenant's own may name the operator's hosts and folders."""
    is_ours = job.status == "failed" and not job.is_mistake
    error = "the server could not finish it, and its operator can see why" if is_ours else job.error
    return replace(job, by=_who(job.by), where="", driver=None, error=error)


def _who(name: str) -> str:
    return name if name.startswith("key ") else "the operator"
