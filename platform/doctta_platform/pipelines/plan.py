"""What a job is to do. It is stored as it is, as the job's `request.json`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, InstanceOf

from doctta_platform import legacy
from doctta_platform.data.splits import Splits
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.jobs.resources import Demand
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.files import find_record, key_of, write_record
from doctta_platform.store.job_state import Command, Fence
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.origin import Origin
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import Trial, best_trial
from doctta_platform.tasks.task import Task
from doctta_platform.training.pool import Shards

_UNSTORED = Field(exclude=True)


@dataclass(frozen=True)
class Cell:
    """One method with one seed."""

    job: str
    """Whose folder keeps its work. The id is a key of all that the work depends on."""
    spec: Annotated[JobSpec, BeforeValidator(legacy.with_its_rule)]
    source_recipe: str
    """The same kind of key, for the source model."""
    label: str = ""
    """Of its row in a comparison."""
    baseline: "Cell | None" = None
    """In a comparison, what makes and scores the source model."""


@dataclass(frozen=True)
class Plan:
    tenant: Annotated[InstanceOf[Tenant], _UNSTORED]
    id: Annotated[str, _UNSTORED]
    command: Command
    splits: Splits
    rows: list[list[Cell]]
    """A comparison's methods and seeds. Any other job has one cell."""
    has_encoder: bool = False
    """The job's folder has a copy of an encoder that is not on the hub."""
    fence: Annotated[Fence | None, _UNSTORED] = None

    @classmethod
    def load(cls, tenant: Tenant, job: Job) -> Self:
        if not (plan := find_record(job.request_file, cls, tenant=tenant, id=job.id)):
            raise UserError(f"job {job.id} has no stored request; run its command again")
        return plan

    def save(self) -> None:
        datasets: dict[str, str] = {
            split: f"{shards.folder.parent.name}/{shards.fingerprint}"
            for split, shards in self.splits.by_name().items()
        }
        for plan in self.with_baselines():
            plan.job.describe(plan.spec.as_job_file(), datasets)
        write_record(self.owner.request_file, self)

    def under(self, fence: Fence) -> Self:
        return replace(self, fence=fence)

    @property
    def owner(self) -> Job:
        """The job that users see. Only in a comparison is it another than `job`."""
        return replace(self.tenant.job_of(self.id), fence=self.fence)

    @property
    def encoder_files(self) -> StorePath | None:
        return self.owner.run("encoder").model if self.has_encoder else None

    def only(self, cell: Cell) -> Self:
        return replace(self, rows=[[cell]])

    def cells(self) -> list[Self]:
        distinct = {cell.job: cell for row in self.rows for cell in row}
        return list(map(self.only, distinct.values()))

    def with_baselines(self) -> list[Self]:
        return [*self.cells(), *(one.baseline for one in self.cells() if one.cell.baseline)]

    def unfinished(self) -> list[Self]:
        return [plan for plan in self.cells() if not plan._is_finished()]

    def needs_workers(self) -> bool:
        return bool(self.unfinished())

    def demand(self) -> Demand:
        """Of the unfinished cells, with only the data that they may see."""
        plans, splits = self.unfinished() or self.cells(), self.splits
        shards: Shards = {split: one.shards for split, one in splits.by_name().items()}
        if not any(
            one.spec.adapt.sees_source
            or one.value_fields
            or (splits.trains and not one.stored_source())
            for one in plans
        ):
            del shards["train"]
        if any(one.spec.adapt.sees_target_labels for one in plans):
            shards["labelled-target"] = splits.target.shards
        summaries = (splits.train.summary, splits.target.summary)
        pages = min(one.documents - one.blank_documents for one in summaries if one.documents)
        trials = sum(one.spec.search.trials for one in plans)
        return Demand(self.spec.resources, trials, pages, shards)

    # The rest speaks of the first cell, which is the only one in what a step is given.

    @property
    def cell(self) -> Cell:
        return self.rows[0][0]

    @property
    def baseline(self) -> Self:
        return self.only(self.cell.baseline or self.cell)

    @property
    def spec(self) -> JobSpec:
        return self.cell.spec

    @property
    def task(self) -> Task:
        return self.splits.task

    @property
    def value_fields(self) -> Fields:
        return self.task.value_fields(self.splits.fields, self.splits.labels)

    @property
    def job(self) -> Job:
        return replace(self.tenant.job_of(self.cell.job), fence=self.fence)

    @property
    def model(self) -> Model:
        return replace(self.tenant.models.named(self.spec.name), fence=self.fence)

    @property
    def source_origin(self) -> Origin:
        return Origin.of_training(self.spec.as_job_file())

    @property
    def origin(self) -> Origin:
        """Of an adapted version."""
        return Origin.of_adapting(self.spec.as_job_file())

    def stored_source(self) -> tuple[Model, ModelVersion] | None:
        """The source model, if this tenant has trained it under any name, or another shares it."""
        for model in (self.model, *self.tenant.models.own(), *self.tenant.models.shared()):
            if version := model.made_by(self.cell.source_recipe):
                return model, version
        return None

    def recipe_of(self, trial: Trial) -> str:
        return key_of(trial.ran_in or self.cell.job, trial.number)

    def _is_finished(self) -> bool:
        """A trial that ran out of memory is not: it may fit with other resources."""
        conclusion = self.job.conclusion()
        if self.command == "train":
            return conclusion is not None
        trials = [trial for trial in self.job.trials() if not trial.ran_out_of_memory]
        if len(trials) < self.spec.search.trials:
            return False
        if self.cell.baseline:
            return bool(self.baseline.job.outcome(self.baseline.job.run("source")))
        return bool(conclusion and conclusion.is_about(best_trial(trials)))


def stored_needs(job: Job) -> tuple[set[str], set[str]]:
    """The data that a job reads, and the jobs whose folders it writes in. It opens neither."""
    if not (stored := find_record(job.request_file, dict[str, Any])):
        return set(), set()
    splits, cells = stored["splits"], [cell for row in stored["rows"] for cell in row]
    cells += [cell["baseline"] for cell in cells if cell["baseline"]]
    datasets = {*splits["datasets"], *splits.get("handed_over", {}).values()}
    return datasets, {cell["job"] for cell in cells}
