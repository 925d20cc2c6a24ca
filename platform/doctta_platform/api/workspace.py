"""One tenant's datasets and models, with a method for each command."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from doctta_platform.admin.erasure.documents import Erased, delete_dataset, remove_documents
from doctta_platform.admin.erasure.versions import DeletedVersions, delete_versions
from doctta_platform.api.arguments import (
    AddOptions,
    AnyPath,
    Paths,
    as_addition,
    as_list,
    as_path,
)
from doctta_platform.api.bulk_jobs import BulkJobs
from doctta_platform.api.commands import JobsInStore
from doctta_platform.api.loaded_model import LoadedModel
from doctta_platform.cluster.bulk import Bulk
from doctta_platform.data.drawing import draw_labels
from doctta_platform.data.ingest import Added
from doctta_platform.data.summary import DatasetSummary, Item, items_of, summarise
from doctta_platform.errors import NotFoundError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.jobs.status import (
    JobDetails,
    JobView,
    LogLine,
    cancel,
    details_of,
    find_job,
    list_jobs,
    read_log,
)
from doctta_platform.model_ops.calibrate import Calibrated, calibrate
from doctta_platform.model_ops.diff import VersionDiff, diff_versions
from doctta_platform.model_ops.evaluate import Evaluation, evaluate
from doctta_platform.model_ops.exchange import Exported, Imported, export_model, import_model
from doctta_platform.model_ops.predicting import Written
from doctta_platform.model_ops.review import Review, review
from doctta_platform.model_ops.versions import list_versions, show_version
from doctta_platform.pipelines.train import Trained
from doctta_platform.progress import Progress
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.connection import chosen_address
from doctta_platform.store.files import those_readable
from doctta_platform.store.keeping import Keeping, Retention
from doctta_platform.store.models import Promotion
from doctta_platform.store.tenant import Tenant


class Workspace(JobsInStore[Trained, SweepSummary]):
    """Each method returns what its command prints with `--json`, as attributes.

    workspace = Workspace(tenant="acme")
    workspace.add_data("invoices", "labelled/", fields={"total": "amount"})
    workspace.add_data("march", "scans/")
    workspace.train("invoices")
    workspace.adapt("invoices", to="march")
    results = workspace.model("invoices").predict("scans/")

    The store, the tenant and the address default to DOCTTA_STORE, DOCTTA_TENANT and RAY_ADDRESS,
    and then to what `connect` remembered.
    """

    def __init__(
        self,
        store: AnyPath | None = None,
        tenant: str | None = None,
        *,
        address: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        store = os.fspath(store) if store else os.environ.get("DOCTTA_STORE")
        name = os.environ.get("DOCTTA_TENANT") or "default" if tenant is None else tenant
        address = chosen_address(address or os.environ.get("RAY_ADDRESS"))
        super().__init__(Tenant.open(store, name), address, progress or Progress(), detach=False)

    def add_data(self, name: str, paths: Paths = (), **options: Unpack[AddOptions]) -> Added:
        """On every core of this machine. `as_job.add_data` uses every node."""
        addition = as_addition(name, paths, options)
        with Bulk(self._tenant, ["add", name, *addition.paths], self._progress) as bulk:
            return addition.carry_out(self._tenant, bulk)

    @property
    def as_job(self) -> BulkJobs[Added, Written]:
        """`workspace.as_job.predict("invoices", "s3://inbox/", output="s3://out/all.jsonl")`"""
        return BulkJobs(self._tenant, self._address, self._progress, detach=False)

    @property
    def as_detached_job(self) -> BulkJobs[JobView, JobView]:
        return BulkJobs(self._tenant, self._address, self._progress, detach=True)

    def datasets(self, damaged: list[str] | None = None) -> list[DatasetSummary]:
        """Given a list, this, `jobs` and `versions` name in it what is damaged, and go on."""
        datasets = self._tenant.datasets
        return those_readable(datasets.names(), lambda one: summarise(datasets.named(one)), damaged)

    def dataset(self, name: str) -> DatasetSummary:
        return summarise(self._tenant.datasets.existing(name))

    def documents(self, dataset: str) -> Iterator[Item]:
        return items_of(self._tenant.datasets.existing(dataset))

    def draw(self, dataset: str, folder: AnyPath) -> list[Path]:
        """Writes each page of the labelled documents as a PNG, with its labels on it."""
        return draw_labels(self._tenant.datasets.existing(dataset), as_path(folder), self._progress)

    def remove_documents(
        self,
        dataset: str,
        documents: str | Iterable[str],
        *,
        everywhere: bool | None = None,
        cancel_jobs: bool = False,
        dry_run: bool = False,
    ) -> Erased:
        """Erases them, by id or file, from the dataset and from every copy and report."""
        return remove_documents(
            self._tenant,
            dataset,
            as_list(documents),
            self._progress,
            everywhere=everywhere,
            cancel_jobs=cancel_jobs,
            dry_run=dry_run,
        )

    def delete_dataset(
        self, name: str, *, cancel_jobs: bool = False, dry_run: bool = False
    ) -> Erased:
        return delete_dataset(
            self._tenant, name, self._progress, cancel_jobs=cancel_jobs, dry_run=dry_run
        )

    def delete_model(
        self, model: str, *versions: int, stop_serving: bool = False, dry_run: bool = False
    ) -> DeletedVersions:
        """By default all its versions."""
        return delete_versions(
            self._tenant, model, versions, stop_serving=stop_serving, dry_run=dry_run
        )

    def keeping(self) -> Keeping:
        return self._tenant.keeping()

    def keep_served(
        self,
        dataset: str,
        days: int,
        *,
        expire_corrected: bool = False,
        models: str | Iterable[str] = (),
    ) -> Keeping:
        """Has the server keep each document that it answers, for so many days."""
        retention, names = Retention(days, expire_corrected), list(as_list(models))
        return self._tenant.change_keeping(lambda before: before.into(dataset, retention, names))

    def stop_keeping(self) -> Keeping:
        """What was kept still expires."""
        return self._tenant.change_keeping(Keeping.stopped)

    @property
    def detached(self) -> JobsInStore[JobView, JobView]:
        """`workspace.detached.sweep("funsd")` returns once the job is under way."""
        return JobsInStore(self._tenant, self._address, self._progress, detach=True)

    def jobs(self, damaged: list[str] | None = None) -> list[JobView]:
        return list_jobs(self._tenant, damaged)

    def job(self, job: str) -> JobDetails:
        return details_of(self._tenant, find_job(self._tenant, job))

    def logs(self, job: str, follow: bool = False) -> Iterator[LogLine]:
        return read_log(find_job(self._tenant, job), follow)

    def report(self, job: str) -> bytes:
        """A finished sweep's HTML."""
        if not (found := find_job(self._tenant, job)).report.is_file():
            raise NotFoundError(
                f"job {found.id} has no report; only a finished sweep or adapt has one"
            )
        return found.report.read_bytes()

    def cancel(self, job: str) -> JobDetails:
        """Returns once its driver has stopped."""
        return cancel(self._tenant, find_job(self._tenant, job), self._progress)

    def evaluate(
        self, model: str, on: str, *, version: int | None = None, precision: float | None = None
    ) -> Evaluation:
        stored, dataset = (
            self._tenant.models.existing(model),
            self._tenant.datasets.existing(on),
        )
        return evaluate(self._tenant, stored, version, dataset, self._progress, precision)

    def review(
        self,
        model: str,
        on: str,
        n: int = 10,
        *,
        output: AnyPath | None = None,
        version: int | None = None,
        questions: Iterable[str] = (),
    ) -> Review:
        predictor = Predictor.of_version(self._tenant.models.existing(model), version)
        dataset = self._tenant.datasets.existing(on)
        file, asked = as_path(output or f"{on}-review.json"), as_list(questions)
        return review(self._tenant, predictor, dataset, n, file, asked, self._progress)

    def calibrate(self, model: str, on: str, *, version: int | None = None) -> Calibrated:
        stored = self._tenant.models.existing(model)
        dataset = self._tenant.datasets.existing(on)
        return calibrate(self._tenant, stored, version, dataset, self._progress)

    def diff(
        self, model: str, *versions: int, on: str | None = None, questions: Iterable[str] = ()
    ) -> VersionDiff:
        stored = self._tenant.models.existing(model)
        dataset = self._tenant.datasets.existing(on) if on else None
        return diff_versions(stored, versions, dataset, as_list(questions), self._progress)

    def model(self, name: str, version: int | None = None) -> LoadedModel:
        """By default the version that serves."""
        predictor = Predictor.of_version(self._tenant.models.existing(name), version)
        return LoadedModel(predictor, self._tenant, self._progress)

    def promote(self, model: str, version: int) -> None:
        self._tenant.models.existing(model).promote(version)

    def roll_back(self, model: str) -> int:
        """Gives the version that then serves."""
        return self._tenant.models.existing(model).roll_back()

    def promotions(self, model: str) -> list[Promotion]:
        return self._tenant.models.existing(model).promotions()

    def versions(
        self, model: str | None = None, damaged: list[str] | None = None
    ) -> list[dict[str, Any]]:
        return list_versions(self._tenant.models, model, damaged)

    def version(self, model: str, version: int | None = None) -> dict[str, Any]:
        return show_version(self._tenant.models.existing(model), version)

    def import_model(self, checkpoint: AnyPath, name: str | None = None) -> Imported:
        return import_model(self._tenant, os.fspath(checkpoint), name)

    def export_model(self, model: str, folder: AnyPath, *, version: int | None = None) -> Exported:
        return export_model(self._tenant.models.existing(model), version, as_path(folder))
