"""The forms in which the Python interface takes paths, settings and fields."""

import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypedDict

from pydantic import ValidationError

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, parse_path
from doctta_platform.pipelines.bulk import Addition
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import BoxUnits, ReadOptions
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.readers.tables.value_list import read_value_list
from doctta_platform.specs.fields import Fields, LocaleName
from doctta_platform.specs.layers import Layer, layer_of, parse_override
from doctta_platform.specs.names import user_path
from doctta_platform.specs.settings import Settings
from doctta_platform.specs.validation import describe_mistake

AnyPath = str | PathLike[str]
Paths = AnyPath | Iterable[AnyPath]
Overrides = Mapping[str, Any] | Iterable[str]
"""`{"adapt.epochs": 1}`, or `["adapt.epochs=1"]` as on the command line."""
FieldDeclarations = Mapping[str, str | Mapping[str, Any]]
"""`{"total": "amount"}`, or `{"total": {"type": "amount", "repeated": True}}`."""

Tables = Mapping[str, str | Iterable[str]]
"""`{"items": ["description", "amount"]}`, or `{"items": "description,amount"}`."""

_LIST = re.compile(r"(?:^|,)\s*list:(.*)", re.IGNORECASE | re.DOTALL)


class AddOptions(TypedDict, total=False):
    """Each is the `data add` command's option of the same name."""

    values: Paths
    fields: FieldDeclarations | None
    locale: str | None
    ignore: str | Iterable[str]
    rename: Mapping[str, str] | None
    infer_types: bool
    tables: Tables | None
    rules: str | Iterable[str]
    format: str | None
    labels: str | Sequence[str]
    box_units: BoxUnits | None
    ocr: OcrMode
    encoding: str | None
    skip_bad: bool


class Declared(Settings):
    fields: Fields
    locale: LocaleName | None


def as_path(path: AnyPath) -> Path:
    return user_path(fspath(path))


def as_sources(paths: Paths) -> list[StorePath]:
    """They may also be on S3."""
    return [parse_path(fspath(path)) for path in _each(paths)]


def _each(paths: Paths) -> Iterable[AnyPath]:
    return [paths] if isinstance(paths, str | PathLike) else paths


def as_list(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def as_labels(labels: str | Iterable[str]) -> tuple[str, ...]:
    names = labels.split(",") if isinstance(labels, str) else labels
    return tuple(filter(None, map(str.strip, names)))


def as_layers(settings: Overrides) -> list[Layer]:
    if isinstance(settings, Mapping):
        return [layer_of(key, value) for key, value in settings.items()]
    return list(map(parse_override, as_list(settings)))


def as_declared(fields: FieldDeclarations | None, locale: str | None) -> Declared:
    try:
        return Declared.model_validate({"fields": fields or {}, "locale": locale})
    except ValidationError as error:
        raise UserError(describe_mistake(error)) from None


def as_addition(dataset: str, paths: Paths, options: AddOptions) -> Addition:
    if unknown := options.keys() - AddOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    declared = as_declared(with_lists_read(options.get("fields")), options.get("locale"))
    return Addition(
        dataset,
        paths=[fspath(one) for one in _each(paths)],
        tables=[fspath(one) for one in _each(options.get("values", ()))],
        reading=ReadOptions(
            options.get("format"),
            options.get("ocr", "auto"),
            options.get("encoding"),
            as_labels(options.get("labels", ())),
            options.get("box_units"),
        ),
        columns=ColumnChoices(
            as_list(options.get("ignore", ())),
            options.get("rename") or {},
            as_tables(options.get("tables")),
        ),
        fields={name: one.model_dump(exclude_unset=True) for name, one in declared.fields.items()},
        locale=declared.locale,
        infer_types=options.get("infer_types", False),
        rules=as_list(options.get("rules", ())),
        skip_bad=options.get("skip_bad", False),
    )


def as_tables(tables: Tables | None) -> dict[str, tuple[str, ...]]:
    return {name: as_labels(columns) for name, columns in (tables or {}).items()}


def with_lists_read(fields: FieldDeclarations | None) -> dict[str, Any]:
    """`list:FILE` names a file of the caller's, so a server must never be asked to do this."""

    def read(name: str, declared: Any) -> Any:
        if not (isinstance(declared, str) and (found := _LIST.search(declared))):
            return declared
        file, _, column = found[1].strip().partition("#")
        rest = as_declared({name: declared[: found.start()]}, None).fields[name]
        known = read_value_list(as_path(file), column or name)
        return rest.model_dump(exclude_unset=True) | {"known": known}

    return {name: read(name, declared) for name, declared in (fields or {}).items()}


def given(**values: Any) -> Layer:
    return {key: value for key, value in values.items() if value not in (None, [], {})}
