"""What the server does between requests, and before it stops."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI

from doctta_platform.admin.erasure.documents import enforce_retention
from doctta_platform.errors import UserError, cause_of
from doctta_platform.serving.http.gateway import Gateway
from doctta_platform.store.tenant import tenants_in

FIRST_ROUND_SECONDS, ROUND_SECONDS = 120, 6 * 3600

_LAST_WRITES_SECONDS = 10

_log = logging.getLogger("ray.serve")


@asynccontextmanager
async def upkeep(app: FastAPI) -> AsyncIterator[None]:
    gateway: Gateway = app.state.gateway
    expiring = asyncio.create_task(_expire_now_and_then(gateway))
    yield
    expiring.cancel()
    await gateway.keeper.flush(seconds=_LAST_WRITES_SECONDS)


async def _expire_now_and_then(gateway: Gateway) -> None:
    await asyncio.sleep(FIRST_ROUND_SECONDS)
    while True:
        try:
            await _expire(gateway)
        except (OSError, UserError) as error:
            _log.warning("Expired documents were not looked for: %s", error)
        await asyncio.sleep(ROUND_SECONDS)


async def _expire(gateway: Gateway) -> None:
    for tenant in await asyncio.to_thread(tenants_in, gateway.store):
        try:
            if (await asyncio.to_thread(tenant.keeping)).retention:
                work = partial(enforce_retention, tenant)
                count = await gateway.erasures.run_in_turn(tenant.name, work)
                gateway.metrics.kept.labels(tenant.name, "expired").inc(count)
        except Exception as error:
            gateway.metrics.failed_expiries.labels(tenant.name).inc()
            _log.warning("Expired documents of tenant %s stay: %s", tenant.name, cause_of(error))
