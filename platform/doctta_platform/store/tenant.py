"""A store, and one tenant's part of it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import StorePath, children, parse_path, walk
from doctta_platform.specs.connection import Connection
from doctta_platform.specs.names import checked_name, is_name
from doctta_platform.store.catalogue import Models
from doctta_platform.store.datasets import Datasets
from doctta_platform.store.files import change_record, find_record, key_of, now
from doctta_platform.store.jobs import Job
from doctta_platform.store.keeping import Keeping
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.queue import Queue, Quotas
from doctta_platform.store.shard_sets import ShardSet, ShardSets
from doctta_platform.store.shares import Shares
from doctta_platform.store.storage import Storage

_JOB_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")

PromotionPolicy = Literal["automatic", "manual"]


def open_store(store: str | None) -> StorePath:
    """Creates nothing: folders appear when something is first stored."""
    if not store and (connection := Connection.saved()):
        store = connection.store
    root = parse_path(store) if store else user_data_path("doctta-platform")
    if not isinstance(root, Path):
        if {"", ".", ".."} & set(root.key.split("/") if root.key else ()):
            raise UserError(f"the store {root} has an empty, '.' or '..' part; leave it out")
        root.check_reachable()
        return root
    if root.exists() and not root.is_dir():
        raise UserError(f"the store {root.resolve()} is a file; give a folder")
    return root.resolve()


def tenants_in(store: StorePath) -> list["Tenant"]:
    tenants = (Tenant(store, name) for name in filter(is_name, children(store / "tenants")))
    return [tenant for tenant in tenants if tenant.exists()]


@dataclass(frozen=True)
class TenantRecord:
    """A tenant that came about by being used has none, and so no quotas."""

    created: str = field(default_factory=now)
    quotas: Quotas = field(default_factory=Quotas)
    deleting: bool = False
    cpu_seconds: float = 0.0
    gpu_seconds: float = 0.0
    """Booked by jobs that have been removed."""
    promotion: PromotionPolicy = "automatic"
    max_bytes: int | None = None
    """Its quota of storage."""


@dataclass(frozen=True)
class _Deletions:
    count: int = 0


@dataclass(frozen=True)
class Tenant:
    store: StorePath
    name: str
    deletions_when_opened: int | None = field(default=None, compare=False)

    @classmethod
    def open(cls, store: str | None, name: str) -> "Tenant":
        checked_name(name, "tenant")
        tenant = cls(open_store(store), name)
        tenant = replace(tenant, deletions_when_opened=tenant._deletions())
        tenant.check_not_deleted()
        return tenant

    @property
    def folder(self) -> StorePath:
        return self.store / "tenants" / checked_name(self.name, "tenant")

    @property
    def record_file(self) -> StorePath:
        return self.folder / "tenant.json"

    @property
    def shard_sets(self) -> ShardSets:
        return ShardSets(self.folder / "datasets", self.reserve)

    @property
    def datasets(self) -> Datasets:
        return Datasets(self.shard_sets)

    @property
    def models(self) -> Models:
        return Models(self.folder / "models", Shares(self.store))

    @property
    def work(self) -> StorePath:
        """It has a `WorkFolder` for each long command that is under way, or was cut short."""
        return self.folder / "work"

    @property
    def queue(self) -> Queue:
        return Queue(self.folder / "queue.json", self.job_of)

    def exists(self) -> bool:
        return any(walk(self.folder))

    def record(self) -> TenantRecord | None:
        return find_record(self.record_file, TenantRecord)

    def change(self, change: Callable[[TenantRecord | None], TenantRecord]) -> TenantRecord:
        return change_record(self.record_file, TenantRecord, change)

    def quotas(self) -> Quotas:
        return (self.record() or TenantRecord()).quotas

    @property
    def storage(self) -> Storage:
        return Storage(self.folder)

    def reserve(self, size: int) -> None:
        """Raises unless its quota has room for so many more bytes."""
        if (most := (self.record() or TenantRecord()).max_bytes) is not None:
            self.storage.reserve(size, most)

    def remove_job(self, job: Job) -> None:
        """The hours that it booked stay in the tenant's usage."""

        cpu = gpu = 0.0
        with suppress(DamagedError):
            if state := job.state():
                cpu, gpu = state.cpu_seconds, state.gpu_seconds

        def with_its_seconds(before: TenantRecord | None) -> TenantRecord:
            record = before or TenantRecord()
            return replace(
                record, cpu_seconds=record.cpu_seconds + cpu, gpu_seconds=record.gpu_seconds + gpu
            )

        job.remove()  # First, as the disk may be full.
        if cpu or gpu:
            self.change(with_its_seconds)

    def promotes_by_hand(self) -> bool:
        return (self.record() or TenantRecord()).promotion == "manual"

    def keeping(self) -> Keeping:
        return find_record(self.folder / "keeping.json", Keeping) or Keeping()

    def change_keeping(self, change: Callable[[Keeping], Keeping]) -> Keeping:
        self.check_not_deleted()
        file = self.folder / "keeping.json"
        return change_record(file, Keeping, lambda before: change(before or Keeping()))

    def check_not_deleted(self) -> None:
        if (record := self.record()) and record.deleting:
            raise UserError(f"tenant {self.name} is being deleted; `tenants delete` finishes that")
        if self.deletions_when_opened not in (None, self._deletions()):
            raise UserError(f"tenant {self.name} was deleted meanwhile")

    def count_deletion(self) -> None:
        """So that a command begun before it cannot write to a new tenant of the same name."""
        change_record(self._deletions_file, _Deletions, lambda _: _Deletions(self._deletions() + 1))

    def _deletions(self) -> int:
        return (find_record(self._deletions_file, _Deletions) or _Deletions()).count

    @property
    def _deletions_file(self) -> StorePath:
        return self.store / "deletions" / f"{key_of(self.name)}.json"

    def job(self, name: str, key: str) -> Job:
        return self.job_of(f"{checked_name(name, 'job')}-{key}")

    def job_of(self, job_id: str) -> Job:
        if not _JOB_ID.fullmatch(job_id):
            raise UserError(f"{job_id!r} cannot be a job's id; `jobs list` shows them")
        return Job(self.folder / "jobs" / job_id)

    def jobs(self) -> list[Job]:
        return list(map(self.job_of, filter(_JOB_ID.fullmatch, children(self.folder / "jobs"))))

    def data_of(
        self, version: ModelVersion, split: Literal["train", "validation", "reviewed"]
    ) -> ShardSet | None:
        """What a version was trained or validated on, if this tenant's jobs may read it.

        A shared model lends its validation split, without which no adaptation could be judged.
        """
        if not (fingerprint := version.provenance.data.get(split)):
            return None
        if (own := self.shard_sets.with_fingerprint(fingerprint)) or split != "validation":
            return own
        for model in self.models.shared():
            if model.version(model.share.version).provenance.data.get(split) == fingerprint:
                return Tenant(self.store, model.share.tenant).shard_sets.with_fingerprint(
                    fingerprint
                )
        return None
