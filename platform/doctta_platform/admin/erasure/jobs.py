"""Erasing documents from the folders of the jobs that read them."""

import io
import json
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from doctta_platform.documents.shards import copy_without, read_rows
from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import (
    PARTIAL,
    StorePath,
    read_tagged,
    remove_tree,
    swap,
    walk,
)
from doctta_platform.pipelines.plan import Plan, stored_needs
from doctta_platform.pipelines.sweep import report_again
from doctta_platform.store.erasures import Copies
from doctta_platform.store.files import change_record, find_record, now
from doctta_platform.store.job_state import JobState
from doctta_platform.store.jobs import Job
from doctta_platform.store.runs import RunResult, ValueMarks
from doctta_platform.store.shard_sets import manifest_of
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import Trial

T = TypeVar("T")

_ERASED = "Erased with a document that this job read."
# Settings, counts and scores. Any file of a job that is named nowhere here is deleted.
_WITHOUT_TEXT = (
    *("request.json", "job.json", "state.json", "conclusion.json", "runs/*/params.json"),
    *(".lock", "*/.lock"),
)
# A job predicts, and its report shows, no document of these.
_NEVER_SHOWN = ("own-train/", "own-validation/")


@dataclass(frozen=True)
class Reader:
    """A job that read some of the documents."""

    job: Job
    copies: Copies
    state: JobState | None
    goes_whole: bool
    """It is not finished, so its checkpoints have learnt from them; or it cannot be read."""

    @property
    def is_running(self) -> bool:
        return bool(self.state and (self.state.is_active or self.state.driver))


def readers_of(tenant: Tenant, copies: Copies, datasets: Set[str], files: Set[str]) -> list[Reader]:
    """Those that had these copies; and each `data add` or `predict` of these datasets or files."""
    names = {PureWindowsPath(file).name for file in files}
    readers = []
    for job in tenant.jobs():
        if job.bulk_request_file.is_file():
            readers += [_as_bulk_reader(job)] if _may_name(job, datasets, names) else []
        elif copies and (reader := _as_reader(job, copies)).copies:
            readers.append(reader)
    return readers


def erase_from(tenant: Tenant, reader: Reader) -> None:
    if not reader.goes_whole:
        with suppress(DamagedError):
            return _rewrite(tenant, reader)
    return tenant.remove_job(reader.job)


def _may_name(job: Job, datasets: Set[str], files: Set[str]) -> bool:
    try:
        stored = find_record(job.bulk_request_file, dict[str, Any]) or {}
    except DamagedError:
        return True
    request = stored.get("add") or stored.get("predict") or {}
    paths = (PureWindowsPath(path).name for path in request.get("paths", ()))
    return request.get("dataset") in datasets or not files.isdisjoint(paths)


def _as_bulk_reader(job: Job) -> Reader:
    """Its request, log and result name files, and nothing needs them once it has ended."""
    with suppress(DamagedError):
        return Reader(job, {}, job.state(), goes_whole=True)
    return Reader(job, {}, None, goes_whole=True)


def _as_reader(job: Job, copies: Copies) -> Reader:
    read, state, damaged = set[str](), None, set[str]()
    try:
        read |= {"/".join(address.split("/")[-2:]) for address in stored_needs(job)[0]}
    except DamagedError:
        damaged.add("request")
    try:
        read |= set(record.datasets.values() if (record := job.record()) else ())
    except DamagedError:
        damaged.add("record")
    try:
        state = job.state()
    except DamagedError:
        damaged.add("state")
    is_unknown = not read and bool(damaged - {"state"})
    own = {split: ids for split, ids in copies.items() if is_unknown or split in read}
    # A comparison's cell, or a job of an early format, has neither a state nor a request.
    is_finished = state.status == "finished" if state else not job.request_file.is_file()
    return Reader(job, own, state, bool(damaged) or not is_finished)


def _rewrite(tenant: Tenant, reader: Reader) -> None:
    job, shown = reader.job, [one for one in reader.copies if not one.startswith(_NEVER_SHOWN)]
    ids = {one for split in shown for one in reader.copies[split]}
    # A failure's message might quote any document, and the report has that too.
    keeps_report = not shown and all(trial.status != "failed" for trial in job.trials())
    for name in [file.name for file in walk(job.folder)]:
        file = job.folder / name
        if f"{PARTIAL}/" in name:
            remove_tree(job.folder / (name.partition(f"{PARTIAL}/")[0] + PARTIAL))
        elif any(fnmatchcase(name, shape) for shape in _WITHOUT_TEXT):
            continue
        elif fnmatchcase(name, "runs/*.parquet"):
            if ids:
                _change_bytes(file, partial(_predictions_without, file, ids))
        elif fnmatchcase(name, "runs/*/outcome.json"):
            _change(file, RunResult, lambda one: _outcome_without(one, ids))
        elif fnmatchcase(name, "trials/*.json"):
            _change(file, Trial, lambda one: _trial_without(one, ids))
        elif file == job.result_file:
            _change_bytes(file, _without_failures)
        elif fnmatchcase(name, "logs/*.jsonl"):
            _change_bytes(file, _emptied_log)
        elif name.startswith("anafora/"):
            if name.split("/", 2)[2].rpartition("/")[0] in ids:
                file.unlink(missing_ok=True)
        elif not (file == job.report and keeps_report):
            file.unlink(missing_ok=True)
    _remove_empty_folders(job.anafora)
    if not keeps_report and reader.state and reader.state.command == "sweep":
        _report_again(tenant, job)


def _report_again(tenant: Tenant, job: Job) -> None:
    """A job whose model or data is gone is left without a report."""
    try:
        report_again(plan := Plan.load(tenant, job))
        splits = plan.splits.by_name().values()
        # Otherwise another erasure has come in between, and this may show its documents.
        if all(manifest_of(one.folder) == one.manifest for one in splits):
            return
    except (UserError, FileNotFoundError, KeyError):
        pass
    job.report.unlink(missing_ok=True)


def _predictions_without(file: StorePath, ids: Set[str], as_it_was: bytes) -> bytes:
    if all(row["id"] not in ids for row in read_rows([file], ["id"])):
        return as_it_was
    copy_without(file, stream := io.BytesIO(), ids)
    return stream.getvalue()


def _outcome_without(outcome: RunResult, ids: Set[str]) -> RunResult:
    if pile := outcome.pile:
        # A template is described by its example's words.
        pile = replace(pile, templates=[one for one in pile.templates if one.example not in ids])
    return replace(outcome, values=_marks_without(outcome.values, ids), pile=pile)


def _trial_without(trial: Trial, ids: Set[str]) -> Trial:
    note = _ERASED if trial.status == "failed" and not trial.ran_out_of_memory else trial.note
    return replace(trial, note=note, values=_marks_without(trial.values, ids))


def _marks_without(marks: ValueMarks, ids: Set[str]) -> ValueMarks:
    return replace(
        marks,
        expected=marks.expected
        and {id_: one for id_, one in marks.expected.items() if id_ not in ids},
        rules={id_: one for id_, one in marks.rules.items() if id_ not in ids},
    )


def _without_failures(result: bytes) -> bytes:
    def without_message(one: dict[str, Any]) -> dict[str, Any]:
        return one | {"note": _ERASED} if one.get("status") == "failed" and "note" in one else one

    try:
        return json.dumps(json.loads(result, object_hook=without_message), indent=2).encode()
    except ValueError as error:
        raise DamagedError(str(error)) from None


def _emptied_log(log: bytes) -> bytes:
    return json.dumps({"at": now(), "kind": "note", "text": _ERASED}).encode() + b"\n"


def _change(file: StorePath, kind: type[T], change: Callable[[T], T]) -> None:
    def changed(stored: T | None) -> T:
        if stored is None:
            raise DamagedError(f"{file} is gone")
        return change(stored)

    change_record(file, kind, changed)


def _change_bytes(file: StorePath, change: Callable[[bytes], bytes]) -> None:
    while found := read_tagged(file):
        if (after := change(found.content)) == found.content or swap(file, found, after):
            return


def _remove_empty_folders(top: StorePath) -> None:
    """They are named after documents, and a kill may have left one without its file."""
    for folder in sorted(top.glob("**/*"), reverse=True) if isinstance(top, Path) else ():
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
