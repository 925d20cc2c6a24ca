"""A tenant's workspace through the HTTP API, with nothing but its key."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter
from pydantic_core import to_json

from doctta_platform.admin.erasure.documents import Erased
from doctta_platform.admin.erasure.versions import DeletedVersions
from doctta_platform.api.arguments import (
    FieldDeclarations,
    Overrides,
    Paths,
    Tables,
    as_labels,
    as_layers,
    as_list,
    as_tables,
    given,
    with_lists_read,
)
from doctta_platform.api.commands import JobCommands
from doctta_platform.api.multipart_upload import MultipartUpload
from doctta_platform.data.ingest import Added
from doctta_platform.data.summary import DatasetSummary, Item
from doctta_platform.errors import DamagedError, JobFailedError, UserError
from doctta_platform.inference.results import Result
from doctta_platform.jobs.status import JobDetails, JobView, LogLine
from doctta_platform.pipelines.registry import result_of
from doctta_platform.pipelines.train import Trained
from doctta_platform.progress import Progress
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.loading import JobFile
from doctta_platform.specs.names import checked_name
from doctta_platform.store.job_state import Command
from doctta_platform.store.keeping import Keeping
from doctta_platform.store.keys import owner_of
from doctta_platform.store.models import Promotion

T = TypeVar("T")

DAMAGED_HEADER = "Doctta-Damaged"
"""On a list that lacks some damaged records: what is wrong with them, as a JSON array."""

_TRIES, _LONGEST_PAUSE, _POLL_SECONDS = 5, 5, 1


class RemoteWorkspace(JobCommands[Trained, SweepSummary]):
    """`Workspace`'s methods for datasets, keeping, erasure, jobs and versions, over HTTP.

    It lacks those that the HTTP API has no route for: `draw`, `evaluate`, `review`, `calibrate`,
    `diff`, `import_model`, `export_model`, `adapt_due`, `as_job` and `as_detached_job`. In place of
    `model`, it has `predict`, which sends the files to the server.
    """

    def __init__(self, url: str, tenant: str | None, progress: Progress, detach: bool = False):
        self._url, self._progress, self._detach = url.strip().rstrip("/"), progress, detach
        self._key = os.environ.get("DOCTTA_API_KEY", "").strip()
        if self._key and not (owner_of(self._key) and self._key.isascii()):
            raise UserError("DOCTTA_API_KEY is not a whole key; `keys create` makes one")
        self._tenant = checked_name(tenant or owner_of(self._key) or "default", "tenant")

    @property
    def detached(self) -> "RemoteWorkspace":
        return RemoteWorkspace(self._url, self._tenant, self._progress, detach=True)

    def add_data(
        self,
        name: str,
        paths: Paths = (),
        *,
        values: Paths = (),
        fields: FieldDeclarations | None = None,
        ignore: str | Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
        infer_types: bool = False,
        tables: Tables | None = None,
        rules: str | Iterable[str] = (),
        labels: str = "",
        **options: Any,
    ) -> Added:
        options |= {"fields": with_lists_read(fields), "labels": as_labels(labels)}
        # Only where given, as an earlier server refuses what it does not know.
        options |= given(
            ignore=as_list(ignore),
            rename=dict(rename or {}),
            infer_types=infer_types or None,
            tables=as_tables(tables),
            rules=as_list(rules),
        )
        parts = [
            *MultipartUpload.of(file=paths, values=values).parts(),
            ("options", (None, json.dumps(options))),
        ]
        self._progress.stage("Uploading")
        added = self._send("POST", "datasets", checked_name(name, "dataset"), files=parts).json()
        for line in added["notes"]:
            self._progress.note(line)
        return TypeAdapter(Added).validate_python(added)

    def datasets(self, damaged: list[str] | None = None) -> list[DatasetSummary]:
        return self._list(list[DatasetSummary], damaged, "datasets")

    def dataset(self, name: str) -> DatasetSummary:
        return self._ask(DatasetSummary, "GET", "datasets", name)

    def documents(self, dataset: str) -> Iterator[Item]:
        start, path = 0, ("datasets", dataset, "documents")
        while items := self._ask(list[Item], "GET", *path, params={"start": start}):
            yield from items
            start += len(items)

    def remove_documents(
        self,
        dataset: str,
        documents: str | Iterable[str],
        *,
        everywhere: bool | None = None,
        cancel_jobs: bool = False,
        dry_run: bool = False,
    ) -> Erased:
        options = {"everywhere": everywhere, "cancel_jobs": cancel_jobs, "dry_run": dry_run}
        body = options | {"documents": as_list(documents)}
        return self._ask(Erased, "POST", "datasets", dataset, "remove", json=body)

    def delete_dataset(
        self, name: str, *, cancel_jobs: bool = False, dry_run: bool = False
    ) -> Erased:
        options = {"cancel_jobs": cancel_jobs, "dry_run": dry_run}
        return self._ask(Erased, "DELETE", "datasets", name, params=options)

    def delete_model(
        self, model: str, *versions: int, stop_serving: bool = False, dry_run: bool = False
    ) -> DeletedVersions:
        options = {"version": list(versions), "stop_serving": stop_serving, "dry_run": dry_run}
        return self._ask(DeletedVersions, "DELETE", "models", model, params=options)

    def keeping(self) -> Keeping:
        return self._ask(Keeping, "GET", "keeping")

    def keep_served(
        self,
        dataset: str,
        days: int,
        *,
        expire_corrected: bool = False,
        models: str | Iterable[str] = (),
    ) -> Keeping:
        wanted = {"dataset": dataset, "days": days, "expire_corrected": expire_corrected}
        return self._ask(Keeping, "PUT", "keeping", json=wanted | {"models": as_list(models)})

    def stop_keeping(self) -> Keeping:
        return self._ask(Keeping, "DELETE", "keeping")

    def jobs(self, damaged: list[str] | None = None) -> list[JobView]:
        return self._list(list[JobView], damaged, "jobs")

    def job(self, job: str) -> JobDetails:
        return self._ask(JobDetails, "GET", "jobs", job)

    def logs(self, job: str, follow: bool = False) -> Iterator[LogLine]:
        told = 0
        while True:
            # The state first: a driver writes its last line before it says that it has ended.
            has_ended = not follow or not self.job(job).is_active
            lines = self._ask(list[LogLine], "GET", "jobs", job, "logs")
            yield from lines[told:]
            if has_ended:
                return
            told = len(lines)
            time.sleep(_POLL_SECONDS)

    def report(self, job: str) -> bytes:
        return self._send("GET", "jobs", job, "report").content

    def cancel(self, job: str) -> JobDetails:
        return self._ask(JobDetails, "POST", "jobs", job, "cancel")

    def resume(self, job: str) -> JobDetails:
        details = self._ask(JobDetails, "POST", "jobs", job, "resume")
        return details if self._detach else self._followed(details.job)

    def versions(
        self, model: str | None = None, damaged: list[str] | None = None
    ) -> list[dict[str, Any]]:
        return self._list(list[dict[str, Any]], damaged, "models", params=given(name=model))

    def version(self, model: str, version: int | None = None) -> dict[str, Any]:
        return self._ask(dict[str, Any], "GET", "models", model, params=given(version=version))

    def promotions(self, model: str) -> list[Promotion]:
        return self._ask(list[Promotion], "GET", "models", model, "history")

    def promote(self, model: str, version: int) -> None:
        self._send("POST", "models", model, "promote", json={"version": version})

    def roll_back(self, model: str) -> int:
        return int(self._send("POST", "models", model, "rollback").json()["version"])

    def predict(
        self, model: str, paths: Sequence[Path], questions: Sequence[str], **options: Any
    ) -> Iterator[Result]:
        """A request for each path."""
        for path in paths:
            upload, route = MultipartUpload.of(file=path), ("models", model, "predict")
            parts = [*upload.parts(), *(("question", (None, one)) for one in questions)]
            query = given(all=True, **options)
            for result in self._ask(list[Result], "POST", *route, files=parts, params=query):
                yield replace(result, file=upload.as_given(result.file))

    def _submit(
        self, command: Command, job: JobFile, preset: str | None, settings: Overrides
    ) -> object:
        content = {"name": job.file.stem.lower(), **job.content, "when": job.cases}
        submission = {"command": command, "job": content, "preset": preset}
        body = to_json(submission | {"settings": as_layers(settings)})
        view = self._ask(JobView, "POST", "jobs", content=body)
        self._progress.note(f"Job {view.job} runs at {self._url}, tenant {view.tenant}")
        return view if self._detach else result_of(self._followed(view.job))

    def _followed(self, job: str) -> JobDetails:
        for line in self.logs(job, follow=True):
            line.tell(self._progress)
        (details := self.job(job)).raise_unless_finished()
        return details

    def _ask(self, kind: type[T], method: str, *path: str, **options: Any) -> T:
        return TypeAdapter(kind).validate_json(self._send(method, *path, **options).content)

    def _list(self, kind: type[T], damaged: list[str] | None, path: str, **options: Any) -> T:
        answer = self._send("GET", path, **options)
        for problem in json.loads(answer.headers.get(DAMAGED_HEADER, "[]")):
            if damaged is None:
                raise DamagedError(problem)
            damaged.append(problem)
        return TypeAdapter(kind).validate_json(answer.content)

    def _send(self, method: str, *path: str, **options: Any) -> httpx.Response:
        if {"", ".", ".."} & set(path):
            raise UserError("a name is empty, or only dots")
        route = "/".join(quote(part, safe="", errors="replace") for part in path)
        url = f"{self._url}/v1/tenants/{self._tenant}/{route}"
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        for tries_left in reversed(range(_TRIES)):
            try:
                answer = httpx.request(
                    method, url, headers=headers, timeout=httpx.Timeout(None, connect=10), **options
                )
            except (httpx.InvalidURL, httpx.UnsupportedProtocol):
                raise UserError(f"--url {self._url}: give one like https://HOST:PORT") from None
            except httpx.HTTPError as error:
                raise JobFailedError(f"cannot reach {self._url}: {error}") from None
            pause = answer.headers.get("retry-after", "")
            if not (tries_left and pause.isdecimal() and int(pause) <= _LONGEST_PAUSE):
                break
            time.sleep(int(pause))
        return _checked(answer)


def _checked(answer: httpx.Response) -> httpx.Response:
    kind, status = answer.headers.get("content-type", ""), answer.status_code
    if answer.is_success and (kind.endswith("json") or answer.url.path.endswith("/report")):
        return answer
    detail = f"{answer.url.host} answered {status}, and not as doctta-platform does"
    if kind == "application/problem+json":
        detail = "set DOCTTA_API_KEY to a valid key" if status == 401 else answer.json()["detail"]
    raise (UserError if answer.is_client_error and status != 429 else JobFailedError)(detail)
