"""The routes that say whether served documents are kept, and for how long."""

import asyncio

from fastapi import APIRouter, Request
from pydantic import Field, StrictInt

from doctta_platform.serving.http.bodies import described, parsed
from doctta_platform.serving.http.gateway import TheGateway
from doctta_platform.serving.http.management_routes import Own
from doctta_platform.specs.settings import Settings
from doctta_platform.store.keeping import Keeping

router = APIRouter()


class KeepingWanted(Settings):
    dataset: str = Field(description="Where served documents go.", examples=["served"])
    days: StrictInt = Field(description="Each is erased so long after it came.", examples=[30])
    expire_corrected: bool = Field(False, description="Also erase those that a person corrected.")
    models: list[str] = Field(
        [], max_length=100, fail_fast=True, description="Only what these answer. By default all."
    )


@router.get("/keeping")
def show_keeping(own: Own) -> Keeping:
    """Whether served documents are kept, in which dataset, and for how long."""
    return own.keeping()


@router.put("/keeping", openapi_extra=described(KeepingWanted))
async def keep_served(tenant: str, request: Request, own: Own, gateway: TheGateway) -> Keeping:
    """Keep each served document, with its pictures and its result, in a dataset."""
    wanted = parsed(KeepingWanted, await request.body())
    await gateway.keeper.flush(tenant)
    setting = await asyncio.to_thread(own.keep_served, **wanted.model_dump())
    gateway.keeper.learn(tenant, setting)
    return setting


@router.delete("/keeping")
async def stop_keeping(tenant: str, own: Own, gateway: TheGateway) -> Keeping:
    """Keep no more. What was kept still expires."""
    setting = await asyncio.to_thread(own.stop_keeping)
    gateway.keeper.learn(tenant, setting)
    return setting
