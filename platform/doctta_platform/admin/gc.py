"""`gc`: what killed writers and finished jobs left in the store, and what has expired.

A command that is still writing has announced nothing yet. Only the age of its files protects them.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from doctta_platform.admin.erasure.documents import expire, finish_erasures
from doctta_platform.admin.erasure.versions import finish_deletions
from doctta_platform.admin.tenants import for_each
from doctta_platform.filesystem.full_disk import DiskFullError
from doctta_platform.filesystem.paths import PARTIAL, Stored, StorePath, children, remove_tree, walk
from doctta_platform.filesystem.s3 import S3Path
from doctta_platform.filesystem.scratch import clear_abandoned
from doctta_platform.pipelines.plan import stored_needs
from doctta_platform.store.datasets import INDEX_FOLDER
from doctta_platform.store.models import pool_of
from doctta_platform.store.shard_sets import manifest_of
from doctta_platform.store.tenant import Tenant, tenants_in

Kind = Literal[
    "partial",
    "unpublished",
    "weights",
    "dataset",
    "index",
    "work",
    "job",
    "multipart",
    "shared",
    "expired",
    "erasure",
]

# What each kind of leftover would be called, from the tenant's folder. The first match counts.
_SHAPES: dict[Kind, re.Pattern[str]] = {
    "partial": re.compile(rf"((?:[^/]+/)*?\.[^/]+{re.escape(PARTIAL)})(?:/|$)"),
    "unpublished": re.compile(r"(models/[^/]+/files/[^/]+)/"),
    "weights": re.compile(r"(jobs/[^/]+/runs/[^/]+/(?:model|checkpoint[^/]*))(?:/|$)"),
    "work": re.compile(r"(work/[^/]+)/"),
    "index": re.compile(rf"(datasets/[^/]+/{INDEX_FOLDER}/[^/]+)$"),
    "dataset": re.compile(r"(datasets/[^/]+/[0-9a-f]+)/"),
}


@dataclass(frozen=True)
class Leftover:
    tenant: str
    kind: Kind
    path: str
    bytes: int
    documents: int = 0
    """Those that have expired."""


@dataclass(frozen=True)
class Collected:
    """Its fields are the keys of `gc --json`."""

    dry_run: bool
    bytes: int
    removed: list[Leftover]
    problems: list[str]
    """Why some tenants were left as they are."""


@dataclass
class _Needs:
    """Folders, from the tenant's, that nothing may be taken from."""

    busy: set[str] = field(default_factory=set)
    uploads: set[str] = field(default_factory=set)
    fingerprints: set[str] = field(default_factory=set)
    concluded: set[str] = field(default_factory=set)
    abandoned: set[str] = field(default_factory=set)

    def allow(self, kind: Kind, name: str) -> bool:
        if (owner := "/".join(name.split("/")[:2])) in self.busy:
            return False
        if kind == "partial" and "/" not in name:
            return not self.busy  # It may be a running job's write to the queue.
        if kind == "weights":
            return owner in self.concluded
        if kind in ("dataset", "index"):
            return name.rpartition("/")[2] not in self.fingerprints
        return name not in self.uploads


def collect(
    tenants: Sequence[Tenant],
    hours: float,
    abandoned_days: float | None,
    dry_run: bool,
    store: StorePath | None = None,
) -> Collected:
    """Given the `store`, also what belongs to no tenant."""
    before = time.time() - hours * 3600
    given_up = -1.0 if abandoned_days is None else time.time() - abandoned_days * 86400
    found, problems = for_each(tenants, lambda one: [*_collect(one, before, given_up, dry_run)])
    removed = [one for of_tenant in found for one in of_tenant]
    if store and not problems:
        removed += collect_pool(store, hours, dry_run)
    if not dry_run:
        clear_abandoned()
    return Collected(dry_run, sum(one.bytes for one in removed), removed, problems)


def collect_pool(store: StorePath, hours: float, dry_run: bool) -> list[Leftover]:
    """Copies of shared models that no tenant's version names any more."""
    before, pool = time.time() - hours * 3600, pool_of(store)
    if not (names := set(children(pool))):
        return []
    models = (model for tenant in tenants_in(store) for model in tenant.models.own())
    removed = []
    for name in sorted(names - {one.upload for model in models for one in model.versions()}):
        if _newest(files := list(walk(pool / name))) <= before:
            if not dry_run:
                remove_tree(pool / name)
            removed.append(Leftover("", "shared", str(pool / name), sum(one.size for one in files)))
    return removed


def _collect(tenant: Tenant, before: float, given_up: float, dry_run: bool) -> Iterator[Leftover]:
    try:
        yield from _erase(tenant, dry_run)
    except DiskFullError:
        yield from _clear(tenant, before, given_up, dry_run)
        yield from _erase(tenant, dry_run)
    else:
        yield from _clear(tenant, before, given_up, dry_run)


def _clear(tenant: Tenant, before: float, given_up: float, dry_run: bool) -> Iterator[Leftover]:
    # Listed before the needs are read, so that whatever is listed has had time to be named.
    files = list(walk(tenant.folder))
    needs = _needs_of(tenant, given_up)
    for (kind, name), group in _grouped(files, needs.abandoned).items():
        path = tenant.folder / name
        is_file = group[0].name == name
        if not needs.allow(kind, name) or (kind != "job" and _newest(group) > before):
            continue
        # Listed again: it may have been wanted since.
        if not is_file and _newest(list(walk(path))) > _newest(group):
            continue
        # A version names the pile that it was adapted to by that pile's content alone.
        manifest = manifest_of(path) if kind == "dataset" and "/own-target/" in name else None
        if manifest and manifest.summary.content_fingerprint[:16] in needs.fingerprints:
            continue
        if not dry_run and kind == "job":
            tenant.remove_job(tenant.job_of(path.name))
        elif not dry_run:
            _remove(kind, path, is_file)
        yield Leftover(tenant.name, kind, str(path), sum(file.size for file in group))
    if not dry_run:
        tenant.storage.forget()
    if isinstance(tenant.folder, S3Path) and not needs.busy:
        for file, upload, begun in tenant.folder.unfinished_uploads():
            # Some servers do not say when an upload began. Then the tenant must have been idle.
            if (_newest(files) if begun is None else begun) <= before:
                if not dry_run:
                    file.abort_upload(upload)
                yield Leftover(tenant.name, "multipart", str(file), 0)


def _erase(tenant: Tenant, dry_run: bool) -> Iterator[Leftover]:
    """Their bytes are not counted, as they lie in files that are rewritten."""
    expired = expire(tenant, dry_run)
    for name, count in expired.items():
        yield Leftover(tenant.name, "expired", str(tenant.shard_sets.folder / name), 0, count)
    for name in finish_erasures(tenant, dry_run):
        if name not in expired:
            yield Leftover(tenant.name, "erasure", str(tenant.shard_sets.folder / name), 0)
    for name in finish_deletions(tenant, dry_run):
        yield Leftover(tenant.name, "erasure", str(tenant.models.folder / name), 0)


def _needs_of(tenant: Tenant, given_up: float) -> _Needs:
    needs, wanted = _Needs(), set[str]()
    for job in tenant.jobs():
        state, (datasets, cells) = job.state(), stored_needs(job)
        folders = {f"jobs/{name}" for name in {job.id, *cells}}
        if state and (state.is_active or state.driver):
            needs.busy |= {*folders, f"models/{state.model}"}
        elif state and state.status != "finished" and state.heartbeat < given_up:
            needs.abandoned.add(f"jobs/{job.id}")
            continue
        elif job.conclusion():
            needs.concluded.add(f"jobs/{job.id}")
        wanted |= folders
        if record := job.record():
            datasets |= set(record.datasets.values())
        needs.fingerprints |= {address.rpartition("/")[2] for address in datasets}
    needs.abandoned -= wanted
    for model in tenant.models.own():
        for version in model.versions():
            needs.uploads.add(f"models/{model.name}/files/{version.upload}")
            needs.fingerprints |= set(version.provenance.data.values())
    for name in tenant.datasets.names():
        dataset = tenant.datasets.named(name)
        needs.fingerprints |= {entry.part for entry in dataset.entries}
        needs.fingerprints |= {segment.name for segment in dataset.contents.index}
    return needs


def _grouped(files: list[Stored], abandoned: set[str]) -> dict[tuple[Kind, str], list[Stored]]:
    groups = defaultdict[tuple[Kind, str], list[Stored]](list)
    for file in files:
        if (owner := "/".join(file.name.split("/")[:2])) in abandoned:
            groups["job", owner].append(file)
            continue
        for kind, shape in _SHAPES.items():
            if found := shape.match(file.name):
                groups[kind, found[1]].append(file)
                break
    return groups


def _remove(kind: Kind, path: StorePath, is_file: bool) -> None:
    if is_file:
        path.unlink(missing_ok=True)
        return
    if kind == "dataset":
        # First, so that a half-removed dataset is written again rather than trusted.
        (path / "manifest.json").unlink(missing_ok=True)
    remove_tree(path)


def _newest(files: list[Stored]) -> float:
    return max((file.modified for file in files), default=0.0)
