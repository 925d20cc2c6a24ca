"""Which version answers a request."""

import time
from collections.abc import AsyncIterator

from doctta_platform.errors import DamagedError, NotFoundError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.serving.http.ttl_cache import TtlCache
from doctta_platform.serving.messages import Served
from doctta_platform.serving.monitoring.metrics import Metrics
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant

# After this a damaged version is tried again, as it may have been restored.
_SHUNNED_SECONDS = 30


class ServingVersions:
    def __init__(self, store: StorePath, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._histories = TtlCache[tuple[Model, list[int]]]()
        self._versions = TtlCache[Served]()
        self._shunned: dict[tuple[str, str, int | None], float] = {}

    async def candidates(self, tenant: str, name: str, pinned: int | None) -> AsyncIterator[Served]:
        """The serving version and, for when that is damaged, those that served before it."""

        def look() -> tuple[Model, list[int]]:
            models = Tenant(self._store, tenant).models
            # One read, for a model of the tenant's own that serves.
            history = (model := models.named(name)).served_before()
            history = history or (model := models.existing(name)).served_before()
            return model, list(dict.fromkeys(history))

        model, history = await self._histories.get((tenant, name), look)
        if pinned is None and not history:
            raise NotFoundError(f"no version of {name} serves; promote one, or give ?version=")
        for number in history if pinned is None else [pinned]:
            if self._shunned.get(key := (tenant, name, number), 0) < time.monotonic():
                try:
                    served = await self._served(tenant, model, number)
                except DamagedError:
                    self.shun(*key)
                else:
                    yield served

    async def _served(self, tenant: str, model: Model, number: int) -> Served:
        key = tenant, model.name, number, model.folder
        return await self._versions.get(
            key, lambda: Served.of(tenant, model, number, self._versions.peek(key))
        )

    def shun(self, tenant: str, name: str, number: int | None) -> None:
        self._shunned[tenant, name, number] = time.monotonic() + _SHUNNED_SECONDS
        self._metrics.refused_versions.labels(tenant, name).inc()

    def look_again(self, tenant: str, name: str) -> None:
        self._histories.forget((tenant, name))
