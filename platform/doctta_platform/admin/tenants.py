"""Creating tenants, seeing what each runs and uses, and deleting one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, making_room, remove_tree, walk
from doctta_platform.filesystem.s3 import S3Path
from doctta_platform.jobs.status import await_stop, list_jobs
from doctta_platform.progress import Progress
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import write_record
from doctta_platform.store.queue import Quotas
from doctta_platform.store.tenant import PromotionPolicy, Tenant, TenantRecord

DEFAULT_QUOTAS = Quotas(jobs=2, trials=4, gpus=4)

_LOOKS_AT_ONCE = 8

T = TypeVar("T")
QuotaChanges = Mapping[str, int | None]
"""By the names in `Quotas`, and `bytes`."""


@dataclass(frozen=True)
class TenantView:
    """Its fields are the keys of `tenants list --json`."""

    name: str
    created: str | None
    """None for one that came about by being used."""
    quotas: Quotas
    deleting: bool
    promotion: PromotionPolicy
    max_bytes: int | None


@dataclass(frozen=True)
class TenantStatus(TenantView):
    running: int
    queued: int
    failed: int
    trials: int
    """This and the GPUs are what its running jobs hold of its quotas."""
    gpus: float
    serving: dict[str, int]
    last_job: str | None
    last_status: str | None


@dataclass(frozen=True)
class Usage:
    name: str
    documents: int
    pages: int
    versions: int
    jobs: int
    cpu_hours: float
    gpu_hours: float
    bytes: int
    bytes_by_kind: dict[str, int]
    max_bytes: int | None


@dataclass(frozen=True)
class Deleted:
    name: str
    cancelled: list[str]
    unshared: list[str]
    bytes: int


def existing_tenant(store: StorePath, name: str) -> Tenant:
    if not (tenant := Tenant(store, checked_name(name, "tenant"))).exists():
        raise UserError(f"{store} has no tenant {name}; `tenants list` shows them")
    return tenant


def create_tenant(
    store: StorePath, name: str, quotas: QuotaChanges, promotion: PromotionPolicy = "automatic"
) -> TenantView:
    """One that came about by being used keeps what it has, and gets quotas."""
    tenant = Tenant(store, checked_name(name, "tenant"))
    tenant.check_not_deleted()

    def created(before: TenantRecord | None) -> TenantRecord:
        if before:
            raise UserError(f"tenant {name} exists already; `tenants update` changes its quotas")
        return _with_quotas(TenantRecord(quotas=DEFAULT_QUOTAS, promotion=promotion), quotas)

    tenant.change(created)
    return view_of(tenant)


def update_tenant(
    tenant: Tenant, quotas: QuotaChanges, promotion: PromotionPolicy | None = None
) -> TenantView:
    """Running jobs keep what they were granted."""
    tenant.check_not_deleted()

    def changed(before: TenantRecord | None) -> TenantRecord:
        record = before or TenantRecord()
        return _with_quotas(replace(record, promotion=promotion or record.promotion), quotas)

    tenant.change(changed)
    tenant.storage.forget()
    return view_of(tenant)


def _with_quotas(record: TenantRecord, changes: QuotaChanges) -> TenantRecord:
    running = {name: most for name, most in changes.items() if name != "bytes"}
    most_bytes = changes.get("bytes", record.max_bytes)
    return replace(record, quotas=replace(record.quotas, **running), max_bytes=most_bytes)


def for_each(tenants: Sequence[Tenant], look: Callable[[Tenant], T]) -> tuple[list[T], list[str]]:
    """Several at once, as each look is mostly waiting. A damaged record costs only its tenant."""
    found, problems = [], []
    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:
        for looked in [pool.submit(look, tenant) for tenant in tenants]:
            try:
                found.append(looked.result())
            except UserError as error:
                problems.append(str(error))
    return found, problems


def view_of(tenant: Tenant) -> TenantView:
    if record := tenant.record():
        return TenantView(
            tenant.name,
            record.created,
            record.quotas,
            record.deleting,
            record.promotion,
            record.max_bytes,
        )
    return TenantView(tenant.name, None, Quotas(), False, "automatic", None)


def status_of(tenant: Tenant) -> TenantStatus:
    jobs, tickets = list_jobs(tenant), tenant.queue.tickets()
    counts = Counter(job.status for job in jobs)
    return TenantStatus(
        **vars(view_of(tenant)),
        running=counts["running"],
        queued=counts["queued"],
        failed=counts["failed"],
        trials=sum(ticket.granted for ticket in tickets),
        gpus=sum(ticket.gpus for ticket in tickets),
        serving={one.name: number for one in tenant.models.own() if (number := one.serving())},
        last_job=jobs[-1].job if jobs else None,
        last_status=jobs[-1].status if jobs else None,
    )


def usage_of(tenant: Tenant) -> Usage:
    sizes = Counter[str]()
    for file in walk(tenant.folder):
        sizes[file.name.partition("/")[0]] += file.size
    totals = [tenant.datasets.named(name).totals for name in tenant.datasets.names()]
    booked = [*(job.state() for job in tenant.jobs()), tenant.record()]
    return Usage(
        name=tenant.name,
        documents=sum(one.documents for one in totals),
        pages=sum(one.pages for one in totals),
        versions=sum(len(model.versions()) for model in tenant.models.own()),
        jobs=len(list_jobs(tenant)),
        cpu_hours=round(sum(one.cpu_seconds for one in booked if one) / 3600, 4),
        gpu_hours=round(sum(one.gpu_seconds for one in booked if one) / 3600, 4),
        bytes=sizes.total(),
        bytes_by_kind={kind: sizes[kind] for kind in ("datasets", "models", "jobs")},
        max_bytes=view_of(tenant).max_bytes,
    )


def shared_by(tenant: Tenant) -> list[str]:
    return [one.name for one in tenant.models.shares.all() if one.share.tenant == tenant.name]


def delete_tenant(tenant: Tenant, progress: Progress) -> Deleted:
    """Its record goes last, so that a deletion that is cut short still keeps everyone out."""
    size, cancelled = sum(file.size for file in walk(tenant.folder)), []
    doomed = [tenant.folder / kind for kind in ("datasets", "models", "jobs")]
    making_room(lambda: write_record(tenant.record_file, TenantRecord(deleting=True)), doomed)
    for job in (jobs := tenant.jobs()):
        # Without a state that can be read, its driver can write nothing either.
        with suppress(UserError):
            if state := job.state():
                making_room(job.cancel, doomed)
                cancelled += [job.id] * state.is_active
    for job in jobs:
        with suppress(UserError):
            await_stop(job, progress)
    making_room(tenant.count_deletion, doomed)
    for name in (unshared := shared_by(tenant)):
        tenant.models.shares.withdraw(tenant.name, name)
    if isinstance(tenant.folder, S3Path):
        for file, upload, _ in tenant.folder.unfinished_uploads():
            file.abort_upload(upload)
    for kind in ("jobs", "models", "datasets"):
        remove_tree(tenant.folder / kind)
    remove_tree(tenant.folder)
    return Deleted(tenant.name, cancelled, unshared, size)
