"""From a job's name or file, a preset and `--set` overrides to a checked JobSpec."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.data import BENCHMARKS, DATA_KINDS, DocVqaData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.layers import (
    Layer,
    apply,
    fields_of,
    merge,
    parse_override,
    refuse_unknown_keys,
    section,
    with_settings,
)
from doctta_platform.specs.methods import METHODS, DocTTASettings, SteadySettings, TemplatesSettings
from doctta_platform.specs.presets import CASES, PRESETS, default_search
from doctta_platform.specs.validation import describe_mistake
from doctta_platform.specs.yaml_text import MAX_JOB_BYTES, parse_yaml

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel carries jobs/ inside the package; a checkout has it at the top.
_IN_WHEEL = _PACKAGE / "shipped_jobs"
SHIPPED_JOBS = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "jobs"
_CONDITIONS: dict[str, Collection[str]] = {
    "preset": PRESETS,
    "method": METHODS,
    "benchmark": DATA_KINDS,
    "source_domain": ("e", "f", "t", "l"),
}


def load_job(job: str, preset: str, overrides: Sequence[str] = ()) -> JobSpec:
    return JobFile.read(job).resolve(preset, list(map(parse_override, overrides)))


@dataclass(frozen=True)
class JobFile:
    name: str
    """As the user gave it."""
    file: Path
    content: Layer
    cases: list[Layer]

    @classmethod
    def read(cls, job: str) -> "JobFile":
        file = _find(job)
        with file.open("rb") as stream:
            content = parse_yaml(stream.read(MAX_JOB_BYTES + 1), str(file))
        if not isinstance(content, dict):
            raise UserError(f"{file}: a job is keys with values, such as 'name: forms'")
        return cls.parse(content, job, file)

    @classmethod
    def parse(cls, content: Layer, job: str, file: Path | None = None) -> "JobFile":
        """It opens nothing: `file` only names it."""
        file = file or Path(job)
        cases = content.pop("when", None) or []
        if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
            raise UserError(f"{file}: when: should be a list of cases, such as '- method: tent'")

        facts = _facts(content, str(file), cases)
        refuse_unknown_keys(content, known_keys([facts["method"]], facts["benchmark"]), str(file))
        _check_space(content, [facts["method"]], str(file))
        for number, case in enumerate(cases, start=1):
            where = f"{file}: case {number} of when"
            conditions = _conditions(case, where)
            methods = conditions.get("method", METHODS)
            known = known_keys(methods, conditions.get("benchmark", [facts["benchmark"]])[0])
            refuse_unknown_keys(case, known | dict.fromkeys(_CONDITIONS), where)
            _check_space(case, methods, where)
        return cls(job, file, content, cases)

    @classmethod
    def of(cls, content: Layer, command: str) -> "JobFile":
        """For a command whose arguments are the job."""
        return cls(command, Path(command), content, [])

    def resolve(self, preset: str, overrides: Sequence[Layer], has_fields: bool = False) -> JobSpec:
        """Under another method than the file's, those of its settings hold that the method has.

        Whether a tenant's model `has_fields` decides the method where none is named.
        """
        given = self.content
        for layer in overrides:
            given = apply(given, layer)
        if (preset := checked_choice("preset", preset)) == "paper":
            given = {"method": "doctta"} | given
        facts = _facts(given, "--set", [*self.cases, *overrides], has_fields) | {"preset": preset}
        method, kind = facts["method"], METHODS[facts["method"]]

        def own(layer: Layer) -> Layer:
            return with_settings(layer, kind.model_fields)

        merged: Layer = {"name": self.file.stem.lower(), "search": {}}
        if "space" not in section(self.content, "search"):
            merged |= own({"search": default_search(facts["preset"], method, kind.space)})
        for layer in _holding(CASES, facts):
            merged = merge(merged, own(layer))
        for layer in (self.content, *_holding(self.cases, facts)):
            merged = apply(merged, own(layer))
        for layer in overrides:
            refuse_unknown_keys(layer, known_keys([method], facts["benchmark"]), "--set")
            merged = apply(merged, layer)
        if isinstance(merged.setdefault("data", {}), dict):
            merged["data"] = merged["data"] | {"benchmark": facts["benchmark"]}
        try:
            return JobSpec.model_validate(merged | {"method": method})
        except ValidationError as error:
            raise UserError(f"{self.name}: {describe_mistake(error)}") from None


def checked_choice(condition: str, value: Any, where: str = "") -> str:
    choice, choices = str(value).strip().lower(), _CONDITIONS[condition]
    if choice not in choices:
        problem = f"there is no {condition} {choice[:80]!r}; choose from {', '.join(choices)}"
        raise UserError(f"{where}: {problem}" if where else problem)
    return choice


def known_keys(methods: Iterable[str], benchmark: str) -> dict[str, Any]:
    return fields_of([JobSpec]) | {
        "data": fields_of([DATA_KINDS[benchmark]]),
        "adapt": fields_of(METHODS[method] for method in methods),
    }


def _check_space(layer: Layer, methods: Iterable[str], where: str) -> None:
    settings = dict.fromkeys(fields_of(METHODS[method] for method in methods))
    refuse_unknown_keys(section(layer, "search", "space"), settings, where, "search.space.")
    for key in section(layer, "adapt"):
        if section(layer, "search", "space").get(key) is not None:
            raise UserError(f"{where}: {key} is both fixed under adapt and in search.space")


def _unnamed_method(layers: Iterable[Layer], has_fields: bool) -> str:
    """One of ours, unless the settings that the job names show which it was written for."""
    named = {
        key
        for layer in layers
        if "method" not in layer
        for key in (*section(layer, "adapt"), *section(layer, "search", "space"))
    }
    steady, templates = SteadySettings.model_fields.keys(), TemplatesSettings.model_fields.keys()
    if named & (DocTTASettings.model_fields.keys() - steady):
        return "doctta"
    if named & (steady - templates):
        return "steady"
    return "templates" if has_fields or named & (templates - steady) else "steady"


def _facts(
    layer: Layer, where: str, others: Iterable[Layer], has_fields: bool = False
) -> dict[str, str]:
    data = {"source_domain": DocVqaData().source_domain} | section(layer, "data")
    is_own = data.keys() & {"source", "target"} or layer.get("from_model")
    data.setdefault("benchmark", "own" if is_own else "funsd")
    benchmark = checked_choice("benchmark", data["benchmark"], where)
    has_fields = has_fields if benchmark == "own" else BENCHMARKS[benchmark].has_fields
    method = layer.get("method", _unnamed_method([layer, *others], has_fields))
    return {
        "method": checked_choice("method", method, where),
        "benchmark": benchmark,
        "source_domain": str(data["source_domain"]).lower(),
    }


def _conditions(case: Layer, where: str = "") -> dict[str, list[str]]:
    listed = {key: case[key] for key in _CONDITIONS if key in case}
    return {
        key: [
            checked_choice(key, one, where)
            for one in (values if isinstance(values, list) and values else [values])
        ]
        for key, values in listed.items()
    }


def _holding(cases: Iterable[Layer], facts: Mapping[str, str]) -> list[Layer]:
    return [
        {key: value for key, value in case.items() if key not in _CONDITIONS}
        for case in cases
        if all(facts[key] in values for key, values in _conditions(case).items())
    ]


def _find(job: str) -> Path:
    shipped = {file.stem: file for file in sorted(SHIPPED_JOBS.glob("*.yaml"))}
    if job.lower() in shipped:
        return shipped[job.lower()]
    if Path(job).is_file():
        return Path(job)
    raise UserError(f"there is no job {job!r}; give a YAML file or one of: {', '.join(shipped)}")
