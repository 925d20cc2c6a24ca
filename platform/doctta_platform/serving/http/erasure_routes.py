"""The routes that erase documents, datasets and versions. Each gives its command's JSON."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field, StrictBool

from doctta_platform.admin.erasure.documents import Erased, delete_dataset, remove_documents
from doctta_platform.admin.erasure.versions import DeletedVersions
from doctta_platform.progress import Progress
from doctta_platform.serving.http.bodies import described, parsed
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.http.management_routes import Own, TheTenant
from doctta_platform.serving.problems import RefusedError
from doctta_platform.specs.settings import Settings

router = APIRouter()

_DRY_RUN = "Only say what would be erased."
_CANCEL_JOBS = "Cancel the running jobs that read them, instead of refusing."


class Removal(Settings):
    # The viewer would otherwise fill in `everywhere` as true.
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"documents": ["invoice-1"], "dry_run": True}]}
    )

    documents: list[str] = Field(max_length=10_000, fail_fast=True, description="Ids or files.")
    everywhere: StrictBool | None = Field(
        None, description="Whether the same text goes from other datasets too, if any has it."
    )
    cancel_jobs: StrictBool = Field(False, description=_CANCEL_JOBS)
    dry_run: StrictBool = Field(False, description=_DRY_RUN)


@router.post("/datasets/{name}/remove", openapi_extra=described(Removal))
async def remove(name: str, request: Request, tenant: TheTenant, gateway: TheGateway) -> Erased:
    """Erase documents from a dataset, and from every copy, prediction and report."""
    _refuse_other_options(request)
    wanted = parsed(Removal, await request.body())
    options = wanted.model_dump(include={"everywhere", "cancel_jobs"})
    work = partial(remove_documents, tenant, name, wanted.documents, Progress(), **options)
    return await _erase(gateway, tenant.name, work, wanted.dry_run)


@router.delete("/datasets/{name}")
async def delete_data(
    name: str,
    request: Request,
    tenant: TheTenant,
    gateway: TheGateway,
    cancel_jobs: Annotated[bool, Query(description=_CANCEL_JOBS)] = False,
    dry_run: Annotated[bool, Query(description=_DRY_RUN)] = False,
) -> Erased:
    """Erase a dataset, and every copy, prediction and report of its documents."""
    _refuse_other_options(request, "cancel_jobs", "dry_run")
    work = partial(delete_dataset, tenant, name, Progress(), cancel_jobs=cancel_jobs)
    return await _erase(gateway, tenant.name, work, dry_run)


@router.delete("/models/{name}")
async def delete_model(
    tenant: str,
    name: str,
    request: Request,
    own: Own,
    gateway: TheGateway,
    version: Annotated[list[int], Query(description="By default all.", default_factory=list)],
    stop_serving: Annotated[bool, Query(description="Needed to delete the whole model.")] = False,
    dry_run: Annotated[bool, Query(description=_DRY_RUN)] = False,
) -> DeletedVersions:
    """Delete versions of a model, and the jobs that made them."""
    _refuse_other_options(request, "version", "stop_serving", "dry_run")
    deleted = await asyncio.to_thread(
        own.delete_model, name, *version, stop_serving=stop_serving, dry_run=dry_run
    )
    gateway.versions.look_again(tenant, name)
    return deleted


def _refuse_other_options(request: Request, *known: str) -> None:
    """A misspelt `dry_run` must not erase anything."""
    for name in request.query_params.keys() - set(known):
        where = f"use {', '.join(known)}" if known else "give the options in the body"
        raise RefusedError(422, f"unknown option {name[:80]!r}; {where}")


async def _erase(
    gateway: Gateway, tenant: str, work: Callable[..., Erased], dry_run: bool
) -> Erased:
    # So that a document that was served a moment ago is there to be erased.
    await gateway.keeper.flush(tenant)
    # Also names a mistake without the wait for a process.
    foreseen = await asyncio.to_thread(work, dry_run=True)
    if dry_run:
        return foreseen
    # Outside the request's context, or a caller who hangs up would cut it short.
    erasing = asyncio.create_task(gateway.erasures.run_in_turn(tenant, work), context=Context())
    return await asyncio.shield(erasing)
