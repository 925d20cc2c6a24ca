"""`data add` and `predict` as jobs."""

import os
from typing import Generic, TypeVar, Unpack, cast

from doctta_platform.api.arguments import AddOptions, AnyPath, Paths, as_addition, as_sources
from doctta_platform.api.loaded_model import PredictOptions, asked_by
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import parse_path
from doctta_platform.inference.predictor import Predictor
from doctta_platform.model_ops.predicting import checked_format
from doctta_platform.pipelines import registry
from doctta_platform.pipelines.bulk import Addition, BulkPlan, Prediction, in_reach
from doctta_platform.progress import Progress
from doctta_platform.specs.names import checked_name
from doctta_platform.store.tenant import Tenant

AddResult = TypeVar("AddResult")
PredictResult = TypeVar("PredictResult")


class BulkJobs(Generic[AddResult, PredictResult]):
    """The driver and the nodes open the files themselves, with their own credentials."""

    def __init__(
        self, tenant: Tenant, address: str | None, progress: Progress, detach: bool
    ) -> None:
        self._tenant, self._address = tenant, address
        self._progress, self._detach = progress, detach

    def add_data(self, name: str, paths: Paths = (), **options: Unpack[AddOptions]) -> AddResult:
        options["values"] = self._in_reach(options.get("values", ()))
        request = as_addition(checked_name(name, "dataset"), self._in_reach(paths), options)
        return cast(AddResult, self._run(request))

    def predict(
        self,
        model: str,
        paths: Paths = (),
        *,
        output: AnyPath,
        format: str | None = None,
        version: int | None = None,
        **options: Unpack[PredictOptions],
    ) -> PredictResult:
        if options.get("draw"):
            raise UserError("a job cannot --draw; leave out --address and --detach")
        predictor = Predictor.of_version(self._tenant.models.existing(model), version)
        name = checked_format(predictor, parse_path(os.fspath(output)), format)
        asked = asked_by(options, as_sources(paths), images=name == "label-studio")
        predictor.check_questions(asked.questions)
        predictor.check_precision(asked.precision)
        if dataset := options.get("dataset"):
            self._tenant.datasets.existing(dataset)
        (file,), files = self._in_reach(output), self._in_reach(paths)
        assert predictor.version
        request = Prediction(model, predictor.version, files, dataset, asked, file, name)
        return cast(PredictResult, self._run(request))

    def _in_reach(self, paths: Paths) -> list[str]:
        return in_reach(as_sources(paths), self._tenant, self._address)

    def _run(self, request: Addition | Prediction) -> object:
        plan = BulkPlan(self._tenant, request)
        return registry.run(plan, self._address, self._progress, self._detach)
