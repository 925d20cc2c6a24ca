"""One tenant's datasets and models, with a method for each command."""

import os
from collections.abc import Iterable, Iterator, Sequence

from doctta_platform.api.arguments import (
    AnyPath,
    FieldDeclarations,
    Overrides,
    Paths,
    as_declared,
    as_layers,
    as_list,
    as_path,
    as_paths,
    given,
)
from doctta_platform.api.loaded_model import LoadedModel
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import BoxUnits, ReadOptions
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.loading import JobFile
from doctta_platform.specs.names import checked_name
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.hardware import default_preset
from doctta_platform.workflows.datasets import DatasetSummary, Item, items_of, summarise
from doctta_platform.workflows.evaluate import Evaluation, evaluate
from doctta_platform.workflows.exchange import Exported, Imported, export_model, import_model
from doctta_platform.workflows.ingest import Added, add_data
from doctta_platform.workflows.predict import Predictor
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.sweep import sweep
from doctta_platform.workflows.train import Trained, train


class Workspace:
    """Each method returns what its command prints with `--json`, as attributes.

    workspace = Workspace(tenant="acme")
    workspace.add_data("invoices", "labelled/", fields={"total": "amount"})
    workspace.add_data("march", "scans/")
    workspace.train("invoices")
    workspace.adapt("invoices", to="march")
    results = workspace.model("invoices").predict("scans/")

    The store, the tenant and the address default to DOCTTA_STORE, DOCTTA_TENANT and RAY_ADDRESS.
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
        self._tenant = Tenant.open(store, name)
        self._address = address or os.environ.get("RAY_ADDRESS") or None
        self._progress = progress or Progress()

    def add_data(
        self,
        name: str,
        paths: Paths = (),
        *,
        values: Paths = (),
        fields: FieldDeclarations | None = None,
        locale: str | None = None,
        format: str | None = None,
        labels: str | Sequence[str] = (),
        box_units: BoxUnits | None = None,
        ocr: OcrMode = "auto",
        encoding: str | None = None,
        skip_bad: bool = False,
    ) -> Added:
        declared = as_declared(fields, locale)
        names = labels.split(",") if isinstance(labels, str) else labels
        return add_data(
            self._tenant,
            name,
            as_paths(paths),
            ReadOptions(
                format, ocr, encoding, tuple(filter(None, map(str.strip, names))), box_units
            ),
            self._progress,
            tables=as_paths(values),
            fields=declared.fields,
            locale=declared.locale,
            skip_bad=skip_bad,
        )

    def datasets(self) -> list[DatasetSummary]:
        return list(map(self.dataset, self._tenant.collections.names()))

    def dataset(self, name: str) -> DatasetSummary:
        return summarise(self._tenant.collections.existing(name))

    def documents(self, dataset: str) -> Iterator[Item]:
        return items_of(self._tenant.collections.existing(dataset))

    def train(
        self,
        dataset: str,
        name: str | None = None,
        *,
        from_model: str | None = None,
        from_version: int | None = None,
        validation: str | None = None,
        fields: FieldDeclarations | None = None,
        locale: str | None = None,
        preset: str | None = None,
        settings: Overrides = (),
    ) -> Trained:
        """The model is named after `from_model`, or else after the dataset, unless `name` says."""
        job = given(
            name=checked_name(name or from_model or dataset, "model"),
            method="source-only",
            data=given(source=checked_name(dataset, "dataset"), validation=validation),
            from_model=from_model,
            from_version=from_version,
            fields=fields and dict(fields),
            locale=locale,
        )
        spec = _resolved(JobFile.of(job, "train"), preset, settings)
        return train(spec, self._tenant, self._address, self._progress)

    def adapt(
        self,
        model: str,
        to: str,
        *,
        method: str | None = None,
        version: int | None = None,
        name: str | None = None,
        validation: str | None = None,
        questions: Iterable[str] = (),
        preset: str | None = None,
        settings: Overrides = (),
    ) -> SweepSummary:
        job = given(
            name=checked_name(name or model, "model"),
            method=method,
            data=given(
                target=checked_name(to, "dataset"),
                validation=validation,
                questions=as_list(questions),
            ),
            from_model=model,
            from_version=version,
            search={"space": {}},
        )
        spec = _resolved(JobFile.of(job, "adapt"), preset, settings)
        return sweep(spec, self._tenant, self._address, self._progress)

    def sweep(
        self, job: AnyPath, *, preset: str | None = None, settings: Overrides = ()
    ) -> SweepSummary:
        """`job` is a YAML file, or a benchmark's name."""
        spec = _resolved(JobFile.read(os.fspath(job)), preset, settings)
        return sweep(spec, self._tenant, self._address, self._progress)

    def evaluate(self, model: str, on: str, *, version: int | None = None) -> Evaluation:
        stored, collection = (
            self._tenant.models.existing(model),
            self._tenant.collections.existing(on),
        )
        return evaluate(self._tenant, stored, version, collection, self._progress)

    def model(self, name: str, version: int | None = None) -> LoadedModel:
        """By default the version that serves."""
        predictor = Predictor.of_version(self._tenant.models.existing(name), version)
        return LoadedModel(predictor, self._tenant, self._progress)

    def promote(self, model: str, version: int) -> None:
        self._tenant.models.existing(model).promote(version)

    def import_model(self, checkpoint: AnyPath, name: str | None = None) -> Imported:
        return import_model(self._tenant, os.fspath(checkpoint), name)

    def export_model(self, model: str, folder: AnyPath, *, version: int | None = None) -> Exported:
        return export_model(self._tenant.models.existing(model), version, as_path(folder))


def _resolved(job: JobFile, preset: str | None, settings: Overrides) -> JobSpec:
    return job.resolve(preset or default_preset(), as_layers(settings))
