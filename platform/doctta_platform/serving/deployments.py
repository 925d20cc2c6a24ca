"""The three Ray Serve deployments: the gateway, the readers and the models."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.config import RequestRouterConfig
from ray.serve.exceptions import RayServeException
from ray.serve.request_router import PendingRequest, RequestRouter, RunningReplica

from doctta_platform.cluster.compat import keep_replica_to_loopback
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.outages import be_impatient
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.http.listener import Listener, listening_socket
from doctta_platform.serving.messages import PredictRequest, PredictResponse, ReadRequest, T
from doctta_platform.serving.problems import RefusedError, busy
from doctta_platform.serving.replica.reader import UploadReader
from doctta_platform.serving.routing import Route, Traffic
from doctta_platform.serving.sizing import Sizing
from doctta_platform.specs.serving import ServeSettings

APPLICATION = "doctta"

_READS_AT_ONCE = 4
_READY_SECONDS = 2
_ON_THE_HEAD = {"node:__internal_head__": 0.001}


class Models:
    def __init__(self, settings: ServeSettings, sizing: Sizing) -> None:
        # Torch is loaded by the replicas alone.
        from doctta_platform.serving.replica.engine import Engine

        keep_replica_to_loopback()
        be_impatient()
        self._engine = Engine(settings, sizing.threads, on_gpu=bool(sizing.gpus))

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
    traffic: Traffic

    async def read(self, upload: ReadRequest[T]) -> T | RefusedError:
        return await _call(self.readers.read, upload)  # type: ignore[no-any-return]

    async def answer(
        self, request: PredictRequest
    ) -> PredictResponse | RefusedError | DamagedError:
        with self.traffic.routed(request.served.key) as route:
            answer = self.models.options(method_name="answer", session_id=str(route))
            return await _call(answer, request)  # type: ignore[no-any-return]

    async def are_ready(self) -> bool:
        try:
            return await asyncio.wait_for(_call(self.models.check_health), _READY_SECONDS) is None
        except TimeoutError:
            return False


async def _call(method: Any, *arguments: Any) -> Any:
    try:
        return await (response := method.remote(*arguments))
    except asyncio.CancelledError:
        response.cancel()
        raise
    except (RayError, RayServeException):
        return busy("a replica was lost")


class ByModel(RequestRouter):
    """Serve's own multiplexing would send all of a busy model's requests to one replica."""

    async def choose_replicas(
        self,
        candidate_replicas: list[RunningReplica],
        pending_request: PendingRequest | None = None,
    ) -> list[list[RunningReplica]]:
        if pending_request:
            pending_request.routing_context.should_backoff = True
        if not (pending_request and (route := pending_request.metadata.session_id)):
            return [candidate_replicas]
        named = {one.replica_id.unique_id: one for one in candidate_replicas}
        known = self.replica_queue_len_cache
        requests = {name: known.get(one.replica_id) or 0 for name, one in named.items()}
        # Serve takes the idlest of the first list, and of the second if none of those answers.
        return [[named[name] for name in Route.parse(route).among(requests)], candidate_replicas]


class Front:
    async def __init__(self, site: Site, sizing: Sizing, models: Any, readers: Any) -> None:  # type: ignore[misc]
        from doctta_platform.serving.http.app import build_app

        keep_replica_to_loopback()
        be_impatient()
        gateway = Gateway(site, _Handles(models, readers, Traffic(sizing.busy_requests)))
        self._listener = Listener(build_app(gateway), listening_socket(site.settings))

    async def check_health(self) -> None:
        if self._listener.has_stopped:
            raise RuntimeError("the HTTP server has stopped")

    async def __del__(self) -> None:
        if hasattr(self, "_listener"):
            await self._listener.close()


def deploy(site: Site, sizing: Sizing) -> None:
    """Returns once it answers. It replaces an earlier deployment."""
    settings = site.settings
    quiet: Any = {"enable_access_log": False, "log_level": "WARNING"}
    if (running := serve.status()).proxies and APPLICATION in running.applications:
        withdraw()  # An earlier release's, whose port Serve's proxy holds.
    serve.start(proxy_location="Disabled", logging_config=quiet)

    def scaling(least: int, target: float) -> dict[str, float]:
        limits = {"min_replicas": least, "max_replicas": sizing.most_replicas}
        return limits | {"target_ongoing_requests": target, "upscale_delay_s": 10}

    models: Any = serve.deployment(
        Models,
        ray_actor_options={"num_cpus": sizing.cpus, "num_gpus": sizing.gpus},
        autoscaling_config=scaling(settings.min_replicas, sizing.usual_requests),
        # Requests then wait in a replica, where tenants take turns, and not in Serve's one line.
        max_ongoing_requests=site.capacity + 1,
        request_router_config=RequestRouterConfig(request_router_class=ByModel),  # type: ignore[arg-type]
        health_check_period_s=2,
    )
    readers: Any = serve.deployment(
        Readers,
        ray_actor_options={"num_cpus": 0},
        autoscaling_config=scaling(1, _READS_AT_ONCE - 1),
        max_ongoing_requests=_READS_AT_ONCE,
    )
    # One, so that rates and metrics are exact.
    front: Any = serve.deployment(
        Front,
        ray_actor_options={"num_cpus": 0, "resources": _ON_THE_HEAD},
        health_check_period_s=2,
    )
    application = front.bind(site, sizing, models.bind(settings, sizing), readers.bind(settings))
    serve.run(application, name=APPLICATION, route_prefix=None, logging_config=quiet)


def withdraw() -> None:
    """Serve itself stays if it has other applications."""
    if serve.status().applications.keys() - {APPLICATION}:
        serve.delete(APPLICATION)
    else:
        serve.shutdown()
