"""From a job's name or file, a preset and `--set` overrides to one checked JobSpec."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.job import JobSpec, SearchSettings
from doctta_platform.specs.presets import PRESETS
from doctta_platform.specs.validation import describe_mistake
from doctta_platform.specs.yaml_text import MAX_JOB_BYTES, parse_yaml

Layer = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel carries jobs/ inside the package; a checkout has it at the top.
_SHIPPED_JOBS = _PACKAGE / "jobs" if (_PACKAGE / "jobs").is_dir() else _PACKAGE.parents[1] / "jobs"
_SECTIONS = ("data", "backbone", "source", "adapt", "search", "resources")


def load_job(job: str, preset: str, overrides: Sequence[str] = ()) -> JobSpec:
    preset = preset.lower()
    if preset not in PRESETS:
        raise UserError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    file = _job_file(job)
    from_file = _read_job_file(file)
    _refuse_unknown_keys(from_file, JobSpec, str(file))

    defaults: Layer = {"name": file.stem.lower()}
    if "space" not in _section(from_file, "search"):
        defaults["search"] = {"space": SearchSettings().model_dump()["space"]}
    for key in _section(from_file, "adapt"):
        if _section(_section(from_file, "search"), "space").get(key) is not None:
            raise UserError(f"{file}: {key} is both fixed under adapt and in search.space")

    merged = _apply(_merge(defaults, PRESETS[preset]), from_file)
    for override in overrides:
        layer = _parse_override(override)
        _refuse_unknown_keys(layer, JobSpec, "--set")
        merged = _apply(merged, layer)
    try:
        return JobSpec.model_validate(merged)
    except ValidationError as error:
        raise UserError(f"{job}: {describe_mistake(error)}") from None


def _job_file(job: str) -> Path:
    shipped = {file.stem: file for file in sorted(_SHIPPED_JOBS.glob("*.yaml"))}
    if job.lower() in shipped:
        return shipped[job.lower()]
    if Path(job).is_file():
        return Path(job)
    raise UserError(f"there is no job {job!r}; give a YAML file or one of: {', '.join(shipped)}")


def _read_job_file(file: Path) -> Layer:
    with file.open("rb") as stream:
        content = parse_yaml(stream.read(MAX_JOB_BYTES + 1), str(file))
    if not isinstance(content, dict):
        raise UserError(f"{file}: a job is keys with values, such as 'name: forms'")
    return content


def _parse_override(override: str) -> Layer:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise UserError(f"--set {override!r}: write key=value, such as search.trials=4")
    *sections, last = key.strip().split(".")
    layer = {last: parse_yaml(text.encode(errors="surrogateescape"), f"--set {key}")}
    for section in reversed(sections):
        layer = {section: layer}
    return layer


def _refuse_unknown_keys(layer: Layer, model: type[BaseModel], where: str, path: str = "") -> None:
    for key, value in layer.items():
        if key not in model.model_fields:
            close = get_close_matches(str(key).lower(), model.model_fields, n=1)
            hint = (
                f"did you mean {path}{close[0]}?"
                if close
                else f"use {', '.join(model.model_fields)}"
            )
            raise UserError(f"{where}: unknown key {path}{key}; {hint}")
        annotation = model.model_fields[key].annotation
        for kind in (annotation, *get_args(annotation)):
            if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, BaseModel):
                _refuse_unknown_keys(value, kind, where, f"{path}{key}.")


def _apply(base: Layer, layer: Layer) -> Layer:
    """Merge a layer. A value that it gives under `adapt` is fixed, and no longer searched."""
    if fixed := _section(layer, "adapt"):
        base = _merge(base, {"search": {"space": dict.fromkeys(fixed)}})
    # A section with all its lines commented out reads as null, and changes nothing.
    empty = [key for key, value in layer.items() if value is None and key in _SECTIONS]
    merged: Layer = _merge(base, {key: layer[key] for key in layer if key not in empty})
    return merged


def _section(layer: Layer, key: str) -> Layer:
    """Whatever else stands under the key is left for validation to name."""
    section = layer.get(key)
    return section if isinstance(section, dict) else {}


def _merge(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: _merge(base.get(key), value) for key, value in change.items()}
