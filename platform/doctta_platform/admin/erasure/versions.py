"""`models delete`. One swap of the serving pointer dooms the versions, and lists what is to go."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from doctta_platform.errors import ConflictError, DamagedError, NotFoundError
from doctta_platform.filesystem.paths import children, making_room, remove, walk
from doctta_platform.store.files import find_record, key_of
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import MANIFEST, Model, ModelVersion
from doctta_platform.store.tenant import Tenant


@dataclass(frozen=True)
class DeletedVersions:
    """Its fields are the keys of `models delete --json`."""

    model: str
    dry_run: bool
    versions: list[int]
    jobs: list[str]
    """Those that made or judged them, which would otherwise not run again."""
    bytes: int
    serving: int | None
    rollback_to: int | None
    """These two are as they are afterwards."""


def delete_versions(
    tenant: Tenant,
    name: str,
    wanted: Sequence[int] = (),
    *,
    stop_serving: bool = False,
    dry_run: bool = False,
) -> DeletedVersions:
    """By default all of them, and then the model is gone."""
    model = tenant.models.named(name)
    begun, present = model.left_to_delete(), set(model.numbers())
    if not (present or begun):
        tenant.models.existing(name)
        raise ConflictError(f"model {name} is another tenant's, which only shares it")
    for number in wanted:
        if number not in present and not (begun and model.was_deleted(number)):
            listed = ", ".join(map(str, sorted(present)))
            raise NotFoundError(f"model {name} has no version {number}; it has {listed}")
    numbers, versions = set(wanted) or present, model.readable_versions([])
    is_whole = numbers >= present
    _check_unused(tenant, model, numbers, versions, stop_serving and is_whole)
    jobs = [job.id for job in tenant.jobs() if _goes_with(job, name, numbers, is_whole)]
    paths = [*(f"jobs/{job}" for job in jobs), *_paths_of(model, numbers, versions)]
    size = sum(file.size for path in {*paths, *begun} for file in walk(tenant.folder / path))
    others = [number for number in model.served_before() if number not in numbers]
    serving = next(iter(others), None)
    rollback_to = next((number for number in others if number != serving), None)
    if not dry_run:
        mark = partial(model.mark_deleted, numbers, paths, stop_serving and is_whole)
        making_room(mark, (tenant.folder / path for path in paths if "/files/" in path))
        _finish(tenant, model)
    return DeletedVersions(name, dry_run, sorted(numbers), jobs, size, serving, rollback_to)


def finish_deletions(tenant: Tenant, dry_run: bool = False) -> list[str]:
    """Those that a kill left. Gives their models."""
    finished = []
    for model in (Model(tenant.models.folder / name) for name in children(tenant.models.folder)):
        with suppress(DamagedError):
            if model.left_to_delete() and not _running_on(tenant, model.name):
                if not dry_run:
                    _finish(tenant, model)
                finished.append(model.name)
    return finished


def _check_unused(
    tenant: Tenant,
    model: Model,
    numbers: Set[int],
    versions: Sequence[ModelVersion],
    stop_serving: bool,
) -> None:
    if (serving := model.serving()) in numbers and not stop_serving:
        raise ConflictError(
            f"{model.name} version {serving} serves; promote another first, or delete the whole"
            " model with --stop-serving"
        )
    for offer in (one.share for one in tenant.models.shares.all()):
        if (offer.tenant, offer.model) == (tenant.name, model.name) and offer.version in numbers:
            raise ConflictError(
                f"{model.name} version {offer.version} is shared; withdraw it first with"
                f" `models unshare {offer.name}`"
            )
    for one in versions:
        if one.version not in numbers and (parent := one.provenance.parent) in numbers:
            need = "is an adapter over it" if one.base else "was made from it"
            raise ConflictError(
                f"{model.name} version {parent} is still needed, as version {one.version} {need};"
                " delete the two together"
            )
    if running := _running_on(tenant, model.name):
        raise ConflictError(
            f"job {running} is using {model.name}; wait for it, or stop it with `jobs cancel`"
        )


def _running_on(tenant: Tenant, model: str) -> str | None:
    for job in tenant.jobs():
        with suppress(DamagedError):
            if (state := job.state()) and (state.is_active or state.driver):
                request = find_record(job.request_file, dict[str, Any])
                start = request["splits"].get("start") if request else None
                bulk = find_record(job.bulk_request_file, dict[str, Any]) or {}
                predicts_with = (bulk.get("predict") or {}).get("model")
                if model in (state.model, start and start[0], predicts_with):
                    return job.id
    return None


def _goes_with(job: Job, model: str, numbers: Set[int], is_whole: bool) -> bool:
    if job.id.rpartition("-")[0] not in (model, f"{model}-compare"):
        return False
    try:
        state, record, ended = job.state(), job.record(), job.conclusion()
    except DamagedError:
        return is_whole
    if (state.model if state else record.spec["name"] if record else model) != model:
        return False
    return is_whole or bool(ended and {ended.source_version, ended.adapted_version} & numbers)


def _paths_of(model: Model, numbers: Set[int], versions: Sequence[ModelVersion]) -> list[str]:
    """Children before their parents, and each manifest before the files that it names."""
    paths, readable, top = [], {one.version: one for one in versions}, f"models/{model.name}"
    for number in sorted(numbers, reverse=True):
        paths += [f"{top}/versions/{number}/{MANIFEST}", f"{top}/versions/{number}"]
        if version := readable.get(number):
            # A pooled copy is other tenants' too. `gc` removes it once no version names it.
            paths += [f"{top}/files/{version.upload}"] * bool(version.upload and not version.pooled)
            paths.append(f"drift/{model.name}-{key_of(version.files)}.json")
    return paths


def _finish(tenant: Tenant, model: Model) -> None:
    for path in (paths := model.left_to_delete()):
        if path.startswith("jobs/"):
            tenant.remove_job(tenant.job_of(path.removeprefix("jobs/")))
        else:
            remove(tenant.folder / path)
    model.end_deletion(paths)
    tenant.storage.forget()
