"""`data remove`, `data delete`, and the end of a retention period.

Each takes the documents out of their dataset in one swap, and then clears every place that has
them. Each of those steps can be done again, so whoever comes next finishes what a kill left.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import PureWindowsPath

from doctta_platform.admin.erasure.copies import Learner, copies_of, learners_of, twins_of
from doctta_platform.admin.erasure.jobs import Reader, erase_from, readers_of
from doctta_platform.errors import ConflictError, DamagedError, NotFoundError, UserError, some_of
from doctta_platform.filesystem.paths import PARTIAL, making_room, remove_tree, walk
from doctta_platform.jobs.status import await_stop
from doctta_platform.progress import Progress
from doctta_platform.store.datasets import CONTENTS_FILE, Dataset, Entry
from doctta_platform.store.erasures import (
    Erasure,
    ids_left_in,
    is_damaged,
    joined,
    unfinished_erasures,
    withdraw,
    withdraw_damaged,
)
from doctta_platform.store.shard_sets import MANIFEST, erase_rows, is_for_splits
from doctta_platform.store.tenant import Tenant

_IDLE_SECONDS = 3600


@dataclass(frozen=True)
class Erased:
    """Its fields are the keys of `data remove --json` and `data delete --json`."""

    dataset: str
    dry_run: bool
    documents: list[str]
    elsewhere: dict[str, list[str]]
    """By dataset, the same documents under other entries, which are erased too."""
    still_in: dict[str, list[str]]
    """Those that are not."""
    splits: int
    """The copies, made by jobs, that lose them."""
    jobs_rewritten: list[str]
    jobs_removed: list[str]
    """Those that had not finished, and any `data add` or `predict` that may name the files."""
    jobs_running: list[str]
    """Those of `jobs_removed` that have to be cancelled."""
    learnt_by: list[Learner]
    """Weights cannot unlearn."""


def remove_documents(
    tenant: Tenant,
    name: str,
    wanted: Sequence[str],
    progress: Progress,
    *,
    everywhere: bool | None = None,
    cancel_jobs: bool = False,
    dry_run: bool = False,
) -> Erased:
    """`everywhere` says what becomes of the same documents in other datasets, if there are any."""
    dataset = tenant.datasets.named(name)
    if not dataset.as_read:
        tenant.datasets.existing(name)
    entries, begun = _named(dataset, wanted)
    twins = twins_of(tenant, dataset, entries, damaged := list[str]())
    if damaged and everywhere is not False:
        raise DamagedError(
            f"{damaged[0]}. That dataset may have the same text, so nothing was erased; give"
            " --only-here to leave it"
        )
    if twins and everywhere is None and not dry_run:
        places = "; ".join(
            f"{other}: {some_of([one.id for one in own])}" for other, own in twins.items()
        )
        raise ConflictError(
            f"the same text is also in {places}. Give --everywhere to erase that too, or"
            " --only-here to leave it; nothing was erased"
        )
    others, spared = (twins, {}) if everywhere else ({}, twins)
    # The named dataset is last, so that after a kill the same command still finds its documents.
    chosen = {other: own for other, own in others.items() if other != name}
    chosen[name] = [*entries, *others.get(name, ())]
    leaving = {other: _ids(own) for other, own in chosen.items()}
    files = {entry.file for own in chosen.values() for entry in own}
    erased = _foreseen(tenant, name, _ids(entries), leaving, begun, dry_run, others, spared, files)
    if dry_run:
        return erased
    _check_no_job_runs(erased.jobs_running, cancel_jobs)
    for other, own in chosen.items():
        if erasure := withdraw(tenant.datasets, other, _is_among(own)):
            begun.append(erasure)
    _finish_own(tenant, begun, cancel_jobs, progress)
    return erased


def delete_dataset(
    tenant: Tenant,
    name: str,
    progress: Progress,
    *,
    cancel_jobs: bool = False,
    dry_run: bool = False,
) -> Erased:
    """Other datasets keep their own documents, even where they are the same."""
    datasets = tenant.datasets
    if damaged := is_damaged(datasets, name):
        ids, files, begun = ids_left_in(datasets, name), set[str](), []
    else:
        if not (dataset := datasets.named(name)).as_read:
            datasets.existing(name)
        ids, begun = _ids(dataset.entries), unfinished_erasures(dataset)
        files = {entry.file for entry in dataset.entries}
    erased = _foreseen(tenant, name, ids, {name: ids}, begun, dry_run, {}, {}, files)
    if dry_run:
        return erased
    _check_no_job_runs(erased.jobs_running, cancel_jobs)
    parts = set[str]() if damaged else {entry.part for entry in dataset.entries}
    take_out = (
        partial(withdraw_damaged, datasets, name)
        if damaged
        else partial(withdraw, datasets, name, lambda _: True)
    )
    last = making_room(take_out, (datasets.shard_sets.folder / name / part for part in parts))
    _finish_own(tenant, [*begun, *filter(None, [last])], cancel_jobs, progress)
    # The server may have kept another document meanwhile.
    if not (dataset := datasets.named(name)).totals.documents:
        (dataset.folder / CONTENTS_FILE).unlink(missing_ok=True)
        if not is_for_splits(name):
            remove_tree(dataset.folder)
    return erased


def expire(tenant: Tenant, dry_run: bool = False) -> dict[str, int]:
    """Erases the kept documents whose time is up, and gives their number by dataset.

    It stops no job: the copies that a running one reads wait for a later call.
    """
    counts: dict[str, int] = {}
    for name, retention in tenant.keeping().retention.items():
        count = sum(map(retention.has_ended_for, tenant.datasets.named(name).entries))
        if count and not dry_run:
            withdraw(tenant.datasets, name, retention.has_ended_for)
        counts |= {name: count} if count else {}
    return counts


def enforce_retention(tenant: Tenant) -> int:
    """Gives how many documents have expired."""
    tenant.check_not_deleted()
    count = sum(expire(tenant).values())
    finish_erasures(tenant)
    return count


def finish_erasures(tenant: Tenant, dry_run: bool = False) -> list[str]:
    """Of kills and of `expire`. Gives the datasets that had one which no running job holds up."""
    finished = []
    for name in tenant.datasets.names():
        try:
            erasures = unfinished_erasures(tenant.datasets.named(name))
        except DamagedError:
            continue
        held_up = [] if dry_run else [one for one in erasures if _finish(tenant, one)]
        if erasures and not held_up:
            finished.append(name)
    return finished


def _named(dataset: Dataset, wanted: Sequence[str]) -> tuple[list[Entry], list[Erasure]]:
    """The entries of those ids or files, and the erasures of such that a kill left unfinished."""
    if not wanted:
        raise UserError("name the documents to erase; `data delete` erases a whole dataset")
    by_id, by_file = {one.id: one for one in dataset.entries}, defaultdict[str, list[Entry]](list)
    for entry in dataset.entries:
        for name in _names_of(entry.file):
            by_file[name].append(entry)
    begun = [one for one in unfinished_erasures(dataset) if not _names_in(one).isdisjoint(wanted)]
    being_erased = set[str]().union(*map(_names_in, begun))
    entries: dict[str, Entry] = {}
    for name in wanted:
        found = [by_id[name]] if name in by_id else by_file[name]
        if len(found) > 1:
            ids = some_of([one.id for one in found])
            raise UserError(
                f"{len(found)} documents came from {name[:200]}; name them by id: {ids}"
            )
        if not found and name not in being_erased:
            raise NotFoundError(
                f"{dataset.name} has no document {name[:200]!r}, so nothing was erased;"
                f" `data show {dataset.name} --documents` lists them"
            )
        entries |= {one.id: one for one in found}
    return list(entries.values()), begun


def _foreseen(
    tenant: Tenant,
    name: str,
    own: Set[str],
    leaving: Mapping[str, Set[str]],
    begun: Sequence[Erasure],
    dry_run: bool,
    others: Mapping[str, list[Entry]],
    spared: Mapping[str, list[Entry]],
    files: Set[str],
) -> Erased:
    earlier = {id_ for one in begun for id_ in one.outstanding.documents}
    found = copies_of(tenant, earlier.union(*leaving.values()), leaving)
    copies = joined([found, *(one.outstanding.copies for one in begun)])
    files = {*files, *(file for one in begun for file in one.outstanding.documents.values())}
    readers = readers_of(tenant, copies, leaving.keys(), files)
    return Erased(
        dataset=name,
        dry_run=dry_run,
        documents=sorted({*own, *earlier}),
        elsewhere={other: sorted(_ids(entries)) for other, entries in others.items()},
        still_in={other: sorted(_ids(entries)) for other, entries in spared.items()},
        splits=len(copies),
        jobs_rewritten=[one.job.id for one in readers if not one.goes_whole],
        jobs_removed=[one.job.id for one in readers if one.goes_whole],
        jobs_running=[one.job.id for one in readers if one.is_running],
        learnt_by=learners_of(tenant, copies),
    )


def _finish_own(
    tenant: Tenant, erasures: Sequence[Erasure], cancel_jobs: bool, progress: Progress
) -> None:
    progress.stage("Erasing")
    for erasure in erasures:
        while running := _finish(tenant, erasure, idle_seconds=0):
            if not cancel_jobs:
                raise ConflictError(
                    f"job {running[0].job.id} has just begun to read these documents, so its copy"
                    " is not erased yet; run this again with --cancel-jobs, or when it has ended"
                )
            for reader in running:
                _stop(tenant, reader, progress)
    finish_erasures(tenant)


def _finish(tenant: Tenant, erasure: Erasure, idle_seconds: float = _IDLE_SECONDS) -> list[Reader]:
    """Gives the running jobs that keep it from being finished, if any."""
    erasure.clear_dataset()
    _clear_unfinished_writes(tenant, idle_seconds)
    copies = erasure.noting(copies_of(tenant, erasure.outstanding.documents.keys(), {}))
    files = set(erasure.outstanding.documents.values())
    find_readers = partial(readers_of, tenant, copies, {erasure.dataset.name}, files)
    if running := [reader for reader in find_readers() if reader.is_running]:
        return running
    for split, ids in copies.items():
        erase_rows(tenant.shard_sets.folder / split, set(ids))
    # Looked for again: a job that began meanwhile may have read the old shards.
    readers = find_readers()
    if running := [reader for reader in readers if reader.is_running]:
        return running
    for reader in readers:
        erase_from(tenant, reader)
    erasure.close()
    tenant.storage.forget()
    return []


def _clear_unfinished_writes(tenant: Tenant, idle_seconds: float) -> None:
    """Splits without a manifest, and the batches of long commands. They might have any document."""
    splits = (tenant.shard_sets.folder / name for name in tenant.shard_sets.names_of_splits())
    for parent in (tenant.work, *splits):
        folders = defaultdict[str, dict[str, float]](dict)
        for file in (one for one in walk(parent) if "/" in one.name):
            name, _, within = file.name.partition("/")
            folders[name][within] = file.modified
        is_also_a_dataset = (parent / CONTENTS_FILE).is_file()
        for name, files in folders.items():
            is_unfinished = name.endswith(PARTIAL) or not (MANIFEST in files or is_also_a_dataset)
            is_idle = not idle_seconds or time.time() - max(files.values()) > idle_seconds
            if is_unfinished and is_idle:
                remove_tree(parent / name)


def _stop(tenant: Tenant, reader: Reader, progress: Progress) -> None:
    assert reader.state
    reader.job.cancel()
    if reader.state.model:
        tenant.models.named(reader.state.model).shut_out_stopped_drivers()
    await_stop(reader.job, progress)


def _check_no_job_runs(running: Sequence[str], cancel_jobs: bool) -> None:
    if running and not cancel_jobs:
        raise ConflictError(
            f"nothing was erased, as these jobs are reading it: {some_of(running)}. Wait for them,"
            " or give --cancel-jobs"
        )


def _is_among(entries: Sequence[Entry]) -> Callable[[Entry], bool]:
    keys = {entry.content_key for entry in entries}
    return lambda entry: entry.content_key in keys


def _names_in(erasure: Erasure) -> set[str]:
    documents = erasure.outstanding.documents
    return set(documents).union(*map(_names_of, documents.values()))


def _names_of(file: str) -> set[str]:
    return {file, PureWindowsPath(file).name} - {""}


def _ids(entries: Sequence[Entry]) -> set[str]:
    return {entry.id for entry in entries}
