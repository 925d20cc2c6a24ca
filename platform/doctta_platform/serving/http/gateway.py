"""What the routes share."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from doctta_platform.filesystem.paths import StorePath
from doctta_platform.serving.http.admission import Admission
from doctta_platform.serving.http.followed_predictions import FollowedPredictions
from doctta_platform.serving.http.keeper import Keeper
from doctta_platform.serving.http.review_queue import ReviewQueues
from doctta_platform.serving.http.subprocess_runner import SubprocessRunner
from doctta_platform.serving.http.ttl_cache import TtlCache
from doctta_platform.serving.http.versions import ServingVersions
from doctta_platform.serving.messages import ReadRequest, Replicas, T
from doctta_platform.serving.monitoring.metrics import Metrics
from doctta_platform.serving.problems import RefusedError
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.keys import Keyring

REVOCATION_SECONDS = 2
_READS_OF_A_TENANT = 2


@dataclass(frozen=True)
class Site:
    """Where the server stands."""

    store: StorePath
    settings: ServeSettings
    capacity: int
    """The most requests that are in the server at once."""
    preset: str
    jobs_address: str | None
    environment: dict[str, str] | None = field(repr=False)
    """For subprocesses. Beside a private Ray it is the operator's, so that jobs start their own."""


class Gateway:
    def __init__(self, site: Site, replicas: Replicas) -> None:
        self.site, self.replicas = site, replicas
        self.store, self.settings = site.store, site.settings
        self.admission = Admission(site.settings.rate, site.capacity)
        # Anyone can name a tenant that has no keys, and must not make us poll for it.
        self.keyrings = TtlCache[Keyring](REVOCATION_SECONDS, lambda ring: bool(ring.by_hash))
        self.metrics = Metrics()
        self.versions = ServingVersions(site.store, self.metrics)
        self.keeper = Keeper(site.store, replicas, self.metrics)
        self.followed = FollowedPredictions()
        self.review = ReviewQueues()
        self._reads_of = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_READS_OF_A_TENANT)
        )
        # Apart, so that long uploads do not hold up jobs.
        self.uploads, self.submissions = (
            SubprocessRunner(site.environment),
            SubprocessRunner(site.environment),
        )
        self.erasures = SubprocessRunner(site.environment)
        self._in_store = re.compile(re.escape(str(site.store)) + r"(/tenants/[\w-]+)?/?")

    async def read(self, tenant: str, upload: ReadRequest[T]) -> T | RefusedError:
        """A reader cannot be stopped, so a caller who hangs up still holds its place."""
        await (capacity := self._reads_of[tenant]).acquire()
        reading = asyncio.create_task(self.replicas.read(upload))
        reading.add_done_callback(lambda _: capacity.release())
        return await asyncio.shield(reading)

    def without_store(self, text: str) -> str:
        """Where the store is, and whose a shared model is, are not a tenant's business."""
        return self._in_store.sub("", text)


async def _gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


TheGateway = Annotated[Gateway, Depends(_gateway_of)]
