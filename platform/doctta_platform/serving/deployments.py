"""The three Ray Serve deployments: the gateway, the readers and the models."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.cluster.compat import keep_replica_to_loopback
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.outages import be_impatient
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.messages import PredictRequest, PredictResponse, ReadRequest, T
from doctta_platform.serving.problems import RefusedError, busy
from doctta_platform.serving.replica.reader import UploadReader
from doctta_platform.serving.sizing import Sizing
from doctta_platform.specs.serving import ServeSettings

APPLICATION = "doctta"

_READS_AT_ONCE = 4
_READY_SECONDS = 2
_REFUSALS_AT_ONCE = 1000


class Models:
    def __init__(self, settings: ServeSettings, threads: int) -> None:
        # Torch is loaded by the replicas alone.
        from doctta_platform.serving.replica.engine import Engine

        keep_replica_to_loopback()
        be_impatient()
        self._engine = Engine(settings, threads)

    async def answer(
        self, request: PredictRequest
    ) -> PredictResponse | RefusedError | DamagedError:
        return await self._engine.answer(request)

    async def check_health(self) -> None:
        self._engine.cache.evict()


class Readers:
    def __init__(self, settings: ServeSettings) -> None:
        keep_replica_to_loopback()
        self._reader, self._threads = UploadReader(settings), ThreadPoolExecutor(_READS_AT_ONCE)

    async def read(self, upload: ReadRequest[T]) -> T | RefusedError:
        return await asyncio.wrap_future(self._threads.submit(self._reader.read, upload))


@dataclass(frozen=True)
class _Handles:
    models: Any
    readers: Any

    async def read(self, upload: ReadRequest[T]) -> T | RefusedError:
        return await _call(self.readers.read, upload)  # type: ignore[no-any-return]

    async def answer(
        self, request: PredictRequest
    ) -> PredictResponse | RefusedError | DamagedError:
        return await _call(self.models.answer, request)  # type: ignore[no-any-return]

    async def are_ready(self) -> bool:
        try:
            return await asyncio.wait_for(_call(self.models.check_health), _READY_SECONDS) is None
        except TimeoutError:
            return False


async def _call(method: Any, *arguments: Any) -> Any:
    try:
        return await method.remote(*arguments)
    except (RayError, RayServeException):
        return busy("a replica was lost")


@serve.ingress()
class Front:
    def __init__(self, site: Site, models: Any, readers: Any) -> None:
        keep_replica_to_loopback()
        be_impatient()
        self._gateway = Gateway(site, _Handles(models, readers))

    def __serve_build_asgi_app__(self) -> Any:
        from doctta_platform.serving.http.app import build_app

        return build_app(self._gateway)


def deploy(site: Site, sizing: Sizing) -> None:
    """Returns once it answers. It replaces an earlier deployment."""
    settings = site.settings
    quiet: Any = {"enable_access_log": False, "log_level": "WARNING"}
    serve.start(
        proxy_location="HeadOnly",
        http_options={"host": settings.host, "port": settings.port},
        logging_config=quiet,
    )

    def scaling(least: int, target: float) -> dict[str, float]:
        limits = {"min_replicas": least, "max_replicas": sizing.most_replicas}
        return limits | {"target_ongoing_requests": target, "upscale_delay_s": 10}

    beside_the_proxy = {"num_cpus": 0, "label_selector": on_this_node()}
    models: Any = serve.deployment(
        Models,
        ray_actor_options={"num_cpus": sizing.cpus, "num_gpus": sizing.gpus},
        autoscaling_config=scaling(settings.min_replicas, sizing.usual_requests),
        # Requests then wait in a replica, where tenants take turns, and not in Serve's one line.
        max_ongoing_requests=site.capacity + 1,
        health_check_period_s=2,
    )
    readers: Any = serve.deployment(
        Readers,
        ray_actor_options={"num_cpus": 0},
        autoscaling_config=scaling(1, _READS_AT_ONCE - 1),
        max_ongoing_requests=_READS_AT_ONCE,
    )
    # One, so that rates and metrics are exact. What it cannot take, it refuses itself.
    front: Any = serve.deployment(
        Front,
        ray_actor_options=beside_the_proxy,
        max_ongoing_requests=site.capacity + _REFUSALS_AT_ONCE,
        max_queued_requests=_REFUSALS_AT_ONCE,
        health_check_period_s=2,
    )
    application = front.bind(site, models.bind(settings, sizing.threads), readers.bind(settings))
    serve.run(application, name=APPLICATION, logging_config=quiet)


def withdraw() -> None:
    """Serve itself stays if it has other applications."""
    if serve.status().applications.keys() - {APPLICATION}:
        serve.delete(APPLICATION)
    else:
        serve.shutdown()
