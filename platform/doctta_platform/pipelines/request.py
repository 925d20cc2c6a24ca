"""What a job is to do, stored so that a driver with nothing but the store can do it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from doctta_platform.data.splits import Splits, Start
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import writing_folder
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.hub import fetch_encoder, local_folder
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.specs.data import Split
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.files import find_record, write_record
from doctta_platform.store.job_state import Command, Fence
from doctta_platform.store.jobs import Job
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.registry import StoredTask

_BEFORE_FORMAT_5 = {"select": "source-val"}


@dataclass(frozen=True)
class Request:
    command: Command
    job: Job
    rows: list[list[SweepPlan]]
    """A comparison's methods and seeds. Any other job has one plan."""

    @classmethod
    def of(cls, command: Command, plan: SweepPlan) -> "Request":
        return cls(command, plan.job, [[plan]])

    @property
    def plan(self) -> SweepPlan:
        return self.rows[0][0]

    @property
    def cells(self) -> list[SweepPlan]:
        return list({plan.job: plan for row in self.rows for plan in row}.values())

    def unfinished(self) -> list[SweepPlan]:
        """The plans that still need workers."""
        return [plan for plan in self.cells if not _is_finished(plan)]

    def under(self, fence: Fence) -> "Request":
        """Every write is then refused once another attempt has begun."""
        fenced = self._changed(lambda plan: replace(plan, job=replace(plan.job, fence=fence)))
        return replace(fenced, job=replace(self.job, fence=fence))

    def with_encoder(self) -> "Request":
        """Copies an encoder's folder to the store, as the workers may be on other machines."""
        backbone = self.plan.spec.backbone
        if self.plan.encoder_files or not local_folder(backbone):
            return self
        if not any(plan.needs_encoder for plan in self.unfinished()):
            return self
        with writing_folder(folder := self.job.run("encoder").model) as staged:
            for file in fetch_encoder(backbone).files():
                shutil.copyfile(file, staged / file.name)
        return self._changed(lambda plan: replace(plan, encoder_files=folder))

    def save(self) -> None:
        for cell in self.cells:
            for plan in filter(None, (cell, cell.baseline)):
                plan.describe_job()
        rows = [list(map(_StoredPlan.of, row)) for row in self.rows]
        stored = _StoredRequest(
            self.command, _StoredSplits.of(self.plan.splits), rows, bool(self.plan.encoder_files)
        )
        write_record(self.job.request_file, stored)

    @classmethod
    def load(cls, tenant: Tenant, job: Job) -> "Request":
        if not (stored := find_record(job.request_file, _StoredRequest)):
            raise UserError(f"job {job.id} has no stored request; run its command again")
        splits = stored.splits.opened(tenant)
        rows = [[plan.opened(tenant, splits) for plan in row] for row in stored.rows]
        encoder = job.run("encoder").model if stored.has_encoder else None
        return cls(stored.command, job, rows)._changed(
            lambda plan: replace(plan, encoder_files=encoder)
        )

    def _changed(self, change: Callable[[SweepPlan], SweepPlan]) -> "Request":
        def with_baseline(plan: SweepPlan) -> SweepPlan:
            return replace(change(plan), baseline=plan.baseline and change(plan.baseline))

        return replace(self, rows=[list(map(with_baseline, row)) for row in self.rows])


def stored_needs(job: Job) -> tuple[set[str], set[str]]:
    """The datasets that a job reads, and the jobs whose folders it writes in."""
    stored = find_record(job.request_file, _StoredRequest)
    if stored is None:
        return set(), set()
    cells = [cell for row in stored.rows for cell in row]
    plans = [*cells, *(cell.baseline for cell in cells if cell.baseline)]
    return {*stored.splits.datasets, *stored.splits.handed_over.values()}, {
        plan.job for plan in plans
    }


def _is_finished(plan: SweepPlan) -> bool:
    if plan.baseline is None:
        return plan.job.conclusion() is not None
    scored = plan.baseline.job.outcome(plan.baseline.job.run("source"))
    settled = [trial for trial in plan.job.trials() if not trial.ran_out_of_memory]
    return bool(scored) and len(settled) == plan.spec.search.trials


@dataclass(frozen=True)
class _StoredSplits:
    datasets: tuple[str, str, str]
    """Train, validation and target, from the store's root: one may be a shared model's."""
    labels: tuple[str, ...]
    has_boxes: bool
    has_images: bool
    notes: tuple[str, ...]
    task: StoredTask
    fields: Fields
    trains: bool
    start: tuple[str, int, str] | None
    """A model's name, and its version's number and recipe."""
    pictures: str | None
    handed_over: dict[Split, str] = field(default_factory=dict)

    @classmethod
    def of(cls, splits: Splits) -> "_StoredSplits":
        start = splits.start
        own: dict[str, Any] = {
            "datasets": (splits.train.address, splits.validation.address, splits.target.address),
            "handed_over": {split: one.address for split, one in splits.handed_over.items()},
            "start": start
            and (start.model.name, start.version.version, start.version.provenance.recipe),
            "pictures": splits.pictures and splits.pictures.name,
        }
        return cls(**{name: getattr(splits, name) for name in _AS_THEY_ARE} | own)

    def opened(self, tenant: Tenant) -> Splits:
        try:
            train, validation, target = (ShardSet.open(tenant.store / one) for one in self.datasets)
            others = {
                name: ShardSet.open(tenant.store / at) for name, at in self.handed_over.items()
            }
        except FileNotFoundError:
            raise UserError(
                "some of the job's data is no longer there, such as a shared model's validation"
                " split; run its command again, with --validation if need be"
            ) from None
        return Splits(
            train,
            validation,
            target,
            start=self.start and _start_of(tenant, *self.start),
            pictures=tenant.datasets.named(self.pictures) if self.pictures else None,
            handed_over=others,
            **{name: getattr(self, name) for name in _AS_THEY_ARE},
        )


_AS_THEY_ARE = ("labels", "has_boxes", "has_images", "notes", "task", "fields", "trains")


def _start_of(tenant: Tenant, name: str, number: int, recipe: str) -> Start:
    # If the model was a shared one, by now only the tenant's own copy may be left.
    for model in (tenant.models.named(name), *tenant.models.shared(), *tenant.models.own()):
        if version := model.made_by(recipe):
            return Start(model, version, ModelConfig.load(model.verified_folder(version.version)))
    raise UserError(f"the job starts from {name} version {number}, which is no longer there")


@dataclass(frozen=True)
class _StoredPlan:
    job: str
    spec: dict[str, Any]
    source_recipe: str
    label: str
    baseline: "_StoredPlan | None"

    @classmethod
    def of(cls, plan: SweepPlan) -> "_StoredPlan":
        baseline = cls.of(plan.baseline) if plan.baseline else None
        spec = plan.spec.model_dump(mode="json")
        return cls(plan.job.id, spec, plan.source_recipe, plan.label, baseline)

    def opened(self, tenant: Tenant, splits: Splits) -> SweepPlan:
        spec, job = JobSpec.model_validate(_BEFORE_FORMAT_5 | self.spec), tenant.job_of(self.job)
        baseline = self.baseline.opened(tenant, splits) if self.baseline else None
        return SweepPlan(spec, tenant, splits, self.source_recipe, job, self.label, baseline)


@dataclass(frozen=True)
class _StoredRequest:
    command: Command
    splits: _StoredSplits
    rows: list[list[_StoredPlan]]
    has_encoder: bool
