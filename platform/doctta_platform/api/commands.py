"""The commands that run as jobs, whether they are waited for or detached."""

import os
from collections.abc import Iterable
from typing import Generic, TypeVar, cast

from doctta_platform.api.arguments import (
    AnyPath,
    FieldDeclarations,
    Overrides,
    as_layers,
    as_list,
    given,
)
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.loading import JobFile
from doctta_platform.specs.names import checked_name
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows import driver
from doctta_platform.workflows.connecting import preset_for
from doctta_platform.workflows.jobs import JobDetails
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.request import Request
from doctta_platform.workflows.sweep import request_sweep
from doctta_platform.workflows.train import request_training

TrainResult = TypeVar("TrainResult")
SweepResult = TypeVar("SweepResult")


class JobCommands(Generic[TrainResult, SweepResult]):
    def __init__(
        self, tenant: Tenant, address: str | None, progress: Progress, detach: bool
    ) -> None:
        self._tenant, self._address = tenant, address
        self._progress, self._detach = progress, detach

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
    ) -> TrainResult:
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
        spec = self._resolved(JobFile.of(job, "train"), preset, settings)
        return cast(TrainResult, self._run(request_training(spec, self._tenant, self._progress)))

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
    ) -> SweepResult:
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
        spec = self._resolved(JobFile.of(job, "adapt"), preset, settings)
        return cast(SweepResult, self._run(request_sweep(spec, self._tenant, self._progress)))

    def sweep(
        self, job: AnyPath, *, preset: str | None = None, settings: Overrides = ()
    ) -> SweepResult:
        """`job` is a YAML file, or a benchmark's name."""
        spec = self._resolved(JobFile.read(os.fspath(job)), preset, settings)
        return cast(SweepResult, self._run(request_sweep(spec, self._tenant, self._progress)))

    def resume(self, job: str) -> JobDetails:
        """Go on with a job that failed or was cancelled, from its finished work."""
        return driver.resume(self._tenant, job, self._address, self._progress, self._detach)

    def _resolved(self, job: JobFile, preset: str | None, settings: Overrides) -> JobSpec:
        return job.resolve(preset or preset_for(self._address), as_layers(settings))

    def _run(self, request: Request) -> object:
        return driver.run(request, self._address, self._progress, self._detach)
