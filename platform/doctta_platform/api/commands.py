"""The commands that run as jobs, whether they are waited for or detached."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

from doctta_platform.admin.connecting import preset_for
from doctta_platform.api.arguments import (
    AnyPath,
    FieldDeclarations,
    Overrides,
    as_layers,
    as_list,
    given,
    with_lists_read,
)
from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.jobs.status import JobDetails, list_jobs
from doctta_platform.pipelines import registry
from doctta_platform.pipelines.due import ENOUGH_CORRECTIONS, ENOUGH_DOCUMENTS, Due, check_due
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.pipelines.resolving import resolve_job
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import JobFile
from doctta_platform.specs.names import checked_name
from doctta_platform.store.job_state import Command
from doctta_platform.store.tenant import Tenant

TrainResult = TypeVar("TrainResult")
SweepResult = TypeVar("SweepResult")


def learning_job(model: str, dataset: str) -> dict[str, Any]:
    names = [checked_name(dataset, "dataset")]
    return _going_on(checked_name(model, "model"), {"corrected": names, "joining": names})


def _going_on(model: str, data: dict[str, Any]) -> dict[str, Any]:
    return {"name": model, "from_model": model, "data": data, "search": {"space": {}}}


class JobCommands(ABC, Generic[TrainResult, SweepResult]):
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
        rules: str | Iterable[str] = (),
        preset: str | None = None,
        settings: Overrides = (),
    ) -> TrainResult:
        """The model is named after `from_model`, or else after the dataset, unless `name` says."""
        job = given(
            name=checked_name(name or from_model or dataset, "model"),
            method="source-only",
            select="source-val",
            data=given(source=checked_name(dataset, "dataset"), validation=validation),
            from_model=from_model,
            from_version=from_version,
            fields=with_lists_read(fields),
            rules=as_list(rules),
            locale=locale,
        )
        return cast(TrainResult, self._submit("train", JobFile.of(job, "train"), preset, settings))

    def adapt(
        self,
        model: str,
        to: str,
        *,
        method: str | None = None,
        version: int | None = None,
        name: str | None = None,
        validation: str | None = None,
        check: str | None = None,
        reviewed: str | None = None,
        questions: Iterable[str] = (),
        rules: str | Iterable[str] = (),
        preset: str | None = None,
        settings: Overrides = (),
    ) -> SweepResult:
        job = given(
            name=checked_name(name or model, "model"),
            method=method,
            data=given(
                target=checked_name(to, "dataset"),
                validation=validation,
                check=check,
                reviewed=reviewed,
                questions=as_list(questions),
            ),
            from_model=model,
            from_version=version,
            rules=as_list(rules),
            search={"space": {}},
        )
        return cast(SweepResult, self._submit("sweep", JobFile.of(job, "adapt"), preset, settings))

    def learn(
        self, model: str, from_dataset: str, *, preset: str | None = None, settings: Overrides = ()
    ) -> SweepResult:
        """The dataset's labelled documents are corrections, and its others join the pile."""
        job = JobFile.of(learning_job(model, from_dataset), "learn")
        return cast(SweepResult, self._submit("sweep", job, preset, settings))

    def sweep(
        self, job: AnyPath, *, preset: str | None = None, settings: Overrides = ()
    ) -> SweepResult:
        """`job` is a YAML file, or a benchmark's name."""
        file = JobFile.read(os.fspath(job))
        return cast(SweepResult, self._submit("sweep", file, preset, settings))

    @abstractmethod
    def _submit(
        self, command: Command, job: JobFile, preset: str | None, settings: Overrides
    ) -> object: ...


class JobsInStore(JobCommands[TrainResult, SweepResult]):
    def __init__(
        self, tenant: Tenant, address: str | None, progress: Progress, detach: bool
    ) -> None:
        self._tenant, self._address = tenant, address
        self._progress, self._detach = progress, detach

    def resume(self, job: str) -> JobDetails:
        """Go on with a job that failed or was cancelled, from its finished work."""
        return registry.resume(self._tenant, job, self._address, self._progress, self._detach)

    def adapt_due(
        self,
        model: str | None = None,
        *,
        min_documents: int = ENOUGH_DOCUMENTS,
        min_corrections: int = ENOUGH_CORRECTIONS,
        dry_run: bool = False,
        preset: str | None = None,
        settings: Overrides = (),
    ) -> list[Due]:
        """Adapt each model that has enough new. A failure is its `error`, and stops no other."""
        tenant, found = self._tenant, []
        for one in [tenant.models.existing(model)] if model else tenant.models.own():
            due = Due(tenant.name, one.name, False, "it could not be looked at")
            try:
                due, data = check_due(
                    tenant, one, list_jobs(tenant), min_documents, min_corrections
                )
                if due.due and not dry_run:
                    job = JobFile.of(_going_on(one.name, data), "adapt")
                    result: Any = self._submit("sweep", job, preset, settings)
                    verdict = None if self._detach else result.verdict
                    due = replace(due, job=result.job, verdict=verdict)
            except (UserError, JobFailedError) as error:
                due = replace(due, error=str(error))
            found.append(due)
        return found

    def _submit(
        self, command: Command, job: JobFile, preset: str | None, settings: Overrides
    ) -> object:
        preset = preset or preset_for(self._address)
        spec = resolve_job(job, preset, as_layers(settings), self._tenant)
        plan = plan_job(command, spec, self._tenant, self._progress)
        return registry.run(plan, self._address, self._progress, self._detach)
