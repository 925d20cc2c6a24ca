"""Prometheus metrics. A label is only ever a name that exists, so no caller can multiply them."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, Counter, Histogram, Summary, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from doctta_platform.errors import UserError
from doctta_platform.serving.messages import PredictRequest, PredictResponse
from doctta_platform.serving.monitoring.drift import WINDOW, Drift, Reference
from doctta_platform.store.files import create_record
from doctta_platform.store.tenant import Tenant

_NAMES = ("tenant", "model")
_FORGOTTEN_SECONDS = 7 * 86400


@dataclass
class _Watched:
    key: str
    version: int
    drift: Drift = field(default_factory=Drift)
    used: float = 0.0
    settling: asyncio.Future[None] | None = None


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = ours = CollectorRegistry()
        self._watched: dict[tuple[str, str], _Watched] = {}
        self._requests = Counter(
            "doctta_requests", "Requests answered", [*_NAMES, "status"], registry=ours
        )
        self._seconds = Histogram("doctta_predict_seconds", "Time to answer", _NAMES, registry=ours)
        self._pages = Counter("doctta_pages", "Pages predicted", _NAMES, registry=ours)
        self._batches = Summary("doctta_batch_requests", "Run together", _NAMES, registry=ours)
        self.refused_versions = Counter(
            "doctta_damaged_loads", "Loads refused as damaged", _NAMES, registry=ours
        )
        self.kept = Counter(
            "doctta_kept_documents", "Served, to be kept", ["tenant", "outcome"], registry=ours
        )
        self.failed_expiries = Counter(
            "doctta_failed_expiries",
            "Rounds that left expired documents",
            ["tenant"],
            registry=ours,
        )
        ours.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def count_request(self, tenant: str, model: str, status: int | None, seconds: float) -> None:
        self._requests.labels(tenant, model, status).inc()
        if model and status == 200:
            self._seconds.labels(tenant, model).observe(seconds)

    def count_answer(self, request: PredictRequest, response: PredictResponse) -> None:
        names = request.served.tenant, request.served.predictor.name
        self._pages.labels(*names).inc(sum(one.page_count for _, one in request.inputs))
        self._batches.labels(*names).observe(response.batch)

    def watch(self, tenant: Tenant, request: PredictRequest, response: PredictResponse) -> None:
        """For an answer of the serving version."""
        key, predictor = request.served.key, request.served.predictor
        names = tenant.name, predictor.name
        if not (watched := self._watched.get(names)) or watched.key != key:
            watched = self._watched[names] = _Watched(key, predictor.version or 0)
        watched.used, drift = time.monotonic(), watched.drift
        for sighting in response.sightings:
            drift.add(sighting)
        is_settling = watched.settling and not watched.settling.done()
        if drift.reference or is_settling or len(drift.recent) < WINDOW:
            return
        first = Reference(drift.shares() or {})

        def settle() -> None:
            """Stored, so that a restart does not take drifted pages for the usual ones."""
            with suppress(OSError, UserError):
                if tenant.exists():
                    file = tenant.folder / "drift" / f"{predictor.name}-{key}.json"
                    drift.reference = create_record(file, first)

        watched.settling = asyncio.get_running_loop().run_in_executor(None, settle)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        versions = GaugeMetricFamily("doctta_serving_version", "Last to answer", labels=_NAMES)
        drifts = GaugeMetricFamily("doctta_drift", "Change since the first pages", labels=_NAMES)
        unknown = GaugeMetricFamily("doctta_unknown_templates", "Their share", labels=_NAMES)
        for names, watched in list(self._watched.items()):
            if time.monotonic() - watched.used > _FORGOTTEN_SECONDS:
                del self._watched[names]
                continue
            versions.add_metric(names, watched.version)
            if (value := watched.drift.value()) is not None:
                drifts.add_metric(names, value)
            if (share := watched.drift.unknown_share()) is not None:
                unknown.add_metric(names, share)
        yield from (versions, drifts, unknown)
