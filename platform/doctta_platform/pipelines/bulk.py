"""`data add` and `predict` as jobs, whose batches run on every node."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from doctta_platform.cluster.bulk import Bulk
from doctta_platform.data.ingest import Added, add_data
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, parse_path
from doctta_platform.inference.predictor import Predictor
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import Demand, bulk_workers
from doctta_platform.model_ops.predicting import Asked, Written, predict, write_results
from doctta_platform.readers.source import ReadOptions
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.job import ResourceSettings
from doctta_platform.store.files import encode, key_of, read_record, write_record
from doctta_platform.store.job_state import Command, Fence
from doctta_platform.store.jobs import Job
from doctta_platform.store.tenant import Tenant


@dataclass(frozen=True)
class Addition:
    dataset: str
    paths: list[str]
    tables: list[str]
    reading: ReadOptions
    columns: ColumnChoices
    fields: dict[str, dict[str, Any]]
    """Only what was declared, since the rest of a stored declaration stays."""
    locale: str | None
    infer_types: bool
    rules: list[str]
    skip_bad: bool

    def carry_out(self, tenant: Tenant, bulk: Bulk) -> Added:
        return add_data(
            tenant,
            self.dataset,
            list(map(parse_path, self.paths)),
            self.reading,
            bulk.progress,
            tables=list(map(parse_path, self.tables)),
            fields=TypeAdapter(Fields).validate_python(self.fields),
            locale=self.locale,
            columns=self.columns,
            infer_types=self.infer_types,
            rules=self.rules,
            skip_bad=self.skip_bad,
            bulk=bulk,
        )


@dataclass(frozen=True)
class Prediction:
    model: str
    version: int
    paths: list[str]
    dataset: str | None
    asked: Asked
    output: str
    format: str


@dataclass(frozen=True)
class _Stored:
    add: Addition | None = None
    predict: Prediction | None = None


@dataclass(frozen=True)
class BulkPlan:
    """The files may be others by the next attempt, so the same command always runs again."""

    tenant: Tenant
    request: Addition | Prediction
    model = None

    @classmethod
    def load(cls, tenant: Tenant, job: Job) -> "BulkPlan":
        stored = read_record(job.bulk_request_file, _Stored)
        request = stored.add or stored.predict
        assert request
        return cls(tenant, request)

    @property
    def command(self) -> Command:
        return "add" if isinstance(self.request, Addition) else "predict"

    @property
    def owner(self) -> Job:
        return self.tenant.job(self.command, key_of(encode(self.request).decode()))

    def needs_workers(self) -> bool:
        return True

    def demand(self) -> Demand:
        return Demand(ResourceSettings(), trials=1, pages=1, shards={})

    def save(self) -> None:
        write_record(self.owner.bulk_request_file, _Stored(**{self.command: self.request}))  # type: ignore[arg-type]

    def under(self, fence: Fence) -> Self:
        return self


def in_reach(paths: Iterable[StorePath], tenant: Tenant, address: str | None) -> list[str]:
    """As a driver elsewhere must name them. Nodes that share the store's folder share others."""
    paths = list(paths)
    if address and not isinstance(tenant.store, Path):
        for path in (one for one in paths if isinstance(one, Path)):
            raise UserError(
                f"{path} is on this machine, where the cluster's nodes cannot reach it; use s3://,"
                " or leave out --address and --detach"
            )
    return [str(one.absolute() if isinstance(one, Path) else one) for one in paths]


def add(plan: BulkPlan, attempt: Attempt) -> Added:
    request = plan.request
    assert isinstance(request, Addition)
    with bulk_workers(attempt, runs_model=False) as bulk:
        added = request.carry_out(plan.tenant, bulk)
    # A job's result outlives its documents, so it counts their values and quotes none.
    return replace(added, not_found=[], ambiguous=[])


def predict_all(plan: BulkPlan, attempt: Attempt) -> Written:
    request, tenant = plan.request, plan.tenant
    assert isinstance(request, Prediction)
    predictor = Predictor.of_version(tenant.models.existing(request.model), request.version)
    paths = list(map(parse_path, request.paths))
    source = tenant.datasets.existing(request.dataset) if request.dataset else paths
    with bulk_workers(attempt, runs_model=True) as bulk:
        results = predict(predictor, source, request.asked, bulk)
        count = write_results(results, parse_path(request.output), request.format)
    return Written(request.output, count)
