"""What runs in a subprocess, and what a job sent by a tenant may ask for."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from doctta_platform.api.arguments import as_declared, as_tables
from doctta_platform.data.ingest import add_data
from doctta_platform.data.rules import MOST_RULES
from doctta_platform.errors import UserError
from doctta_platform.jobs.status import JobView, list_jobs
from doctta_platform.pipelines import registry
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.pipelines.resolving import resolve_job
from doctta_platform.progress import Progress
from doctta_platform.readers.folders import files_under, list_files
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import BoxUnits, ReadOptions
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.serving.problems import RefusedError
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.layers import section
from doctta_platform.specs.loading import JobFile
from doctta_platform.specs.presets import CASES
from doctta_platform.specs.settings import BackboneSettings, Settings
from doctta_platform.store.tenant import Tenant

# A queued job holds a driver's memory, which no quota counts.
MOST_ACTIVE_JOBS = 10
_MOST_CASES = 50
_EXAMPLE_JOB: dict[str, Any] = {
    "name": "invoices",
    "from_model": "invoices",
    "data": {"target": "march"},
    "search": {"space": {}},
}
ENCODERS = {
    BackboneSettings().encoder,
    *filter(None, (section(case, "backbone").get("encoder") for case in CASES)),
}


class DataOptions(Settings):
    """Each is the option of `data add` of the same name."""

    fields: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it
    locale: str | None = None
    ignore: tuple[str, ...] = Field(default=(), fail_fast=True)
    rename: dict[str, str] = {}  # noqa: RUF012
    infer_types: bool = False
    tables: dict[str, tuple[str, ...] | str] = {}  # noqa: RUF012
    rules: tuple[str, ...] = Field(default=(), max_length=MOST_RULES, fail_fast=True)
    format: str | None = None
    labels: tuple[str, ...] = Field(default=(), fail_fast=True)
    box_units: BoxUnits | None = None
    ocr: OcrMode = "auto"
    encoding: str | None = None
    skip_bad: bool = False


class JobSubmission(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{"job": _EXAMPLE_JOB}]})

    command: Literal["train", "sweep"] = "sweep"
    job: dict[str, Any]
    """As in a job file. Its data are the tenant's datasets, by name."""
    preset: str | None = None
    settings: list[dict[str, Any]] = Field(default=[], max_length=100, fail_fast=True)
    """Parts of a job that override it, as `--set` does."""

    def checked(self, usual_preset: str, tenant: Tenant) -> JobSpec:
        """Checked once resolved, so that no layer or case can bring back what is refused."""
        if isinstance(cases := self.job.get("when"), list) and len(cases) > _MOST_CASES:
            raise UserError(f"job: when: more than the limit of {_MOST_CASES} cases")
        job = JobFile.parse(dict(self.job), "job")
        spec = resolve_job(job, self.preset or usual_preset, self.settings, tenant)
        if not isinstance(spec.data, OwnData):
            raise UserError("job: name your own datasets in data.source or data.target")
        if spec.backbone.encoder not in ENCODERS:
            raise UserError(
                f"job: backbone.encoder: choose from {', '.join(sorted(ENCODERS))}, or start from a"
                " stored model with from_model"
            )
        return spec


class _Notes(Progress):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def note(self, text: str) -> None:
        self.lines.append(text)


def add_uploads(
    tenant: Tenant,
    name: str,
    folder: Path,
    pictures: list[Path],
    tables: list[Path],
    given: DataOptions,
) -> dict[str, Any]:
    declared, notes = as_declared(given.fields, given.locale), _Notes()
    apart = {*pictures, *tables}
    files = [one for one in files_under(folder) if one not in apart]
    if len(files) > 1:
        files = [one.file for one in list_files([folder]) if one.file not in apart]
    added = add_data(
        tenant,
        name,
        files,
        ReadOptions(given.format, given.ocr, given.encoding, given.labels, given.box_units),
        notes,
        tables=tables,
        fields=declared.fields,
        locale=declared.locale,
        columns=ColumnChoices(given.ignore, given.rename, as_tables(given.tables)),
        rules=given.rules,
        infer_types=given.infer_types,
        skip_bad=given.skip_bad,
        under=folder,
    )
    return vars(added) | {"notes": notes.lines}


def submit(tenant: Tenant, submission: JobSubmission, preset: str, address: str | None) -> JobView:
    _check_room(tenant)
    plan = plan_job(submission.command, submission.checked(preset, tenant), tenant, Progress())
    view: JobView = registry.run(plan, address, Progress(), detach=True)
    return view


def resume(tenant: Tenant, job: str, address: str | None) -> JobView:
    _check_room(tenant)
    return registry.resume(tenant, job, address, Progress(), detach=True)


def _check_room(tenant: Tenant) -> None:
    if sum(job.is_active for job in list_jobs(tenant, [])) >= MOST_ACTIVE_JOBS:
        raise RefusedError(429, f"{MOST_ACTIVE_JOBS} jobs are running or queued already", 60)
