"""A layer is part of a job as plain keys and values. A job is layers merged, the last winning."""

from collections.abc import Container, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from doctta_platform.errors import UserError
from doctta_platform.specs.yaml_text import parse_yaml

Layer = dict[str, Any]

_SECTIONS = ("data", "backbone", "source", "adapt", "search", "resources", "fields")


def parse_override(override: str) -> Layer:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise UserError(f"--set {override!r}: write key=value, such as search.trials=4")
    return layer_of(key, parse_yaml(text.encode(errors="surrogateescape"), f"--set {key}"))


def layer_of(key: str, value: Any) -> Layer:
    *sections, last = key.strip().split(".")
    layer = {last: value}
    for name in reversed(sections):
        layer = {name: layer}
    return layer


def section(layer: Layer, *path: str) -> Layer:
    """Whatever else stands under a key is left for validation to name."""
    for key in path:
        layer = layer[key] if isinstance(layer.get(key), dict) else {}
    return layer


def merge(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: merge(base.get(key), value) for key, value in change.items()}


def apply(base: Layer, layer: Layer) -> Layer:
    """Merge a user's layer. A value that it gives under `adapt` is no longer searched."""
    if fixed := section(layer, "adapt"):
        base = merge(base, {"search": {"space": dict.fromkeys(fixed)}})
    # A section with all its lines commented out reads as null, and changes nothing.
    empty = [key for key, value in layer.items() if value is None and key in _SECTIONS]
    merged: Layer = merge(base, {key: layer[key] for key in layer if key not in empty})
    return merged


def with_settings(layer: Layer, kept: Container[str]) -> Layer:
    """The layer without the method settings, fixed or searched, that are not in `kept`."""

    def filtered(settings: Layer) -> Layer:
        return {key: value for key, value in settings.items() if key in kept}

    if fixed := section(layer, "adapt"):
        layer = layer | {"adapt": filtered(fixed)}
    if searched := section(layer, "search", "space"):
        layer = layer | {"search": layer["search"] | {"space": filtered(searched)}}
    return layer


def fields_of(models: Iterable[type[BaseModel]]) -> dict[str, Any]:
    """The keys that any of the models takes: for a section its own keys, else None."""
    fields: dict[str, Any] = {}
    for model in models:
        for name, field in model.model_fields.items():
            kinds = (field.annotation, *get_args(field.annotation))
            nested = [one for one in kinds if isinstance(one, type) and issubclass(one, BaseModel)]
            # The keys of a dictionary are the user's to choose.
            is_section = nested and get_origin(field.annotation) is not dict
            fields[name] = fields_of(nested) if is_section else None
    return fields


def refuse_unknown_keys(layer: Layer, known: Mapping[str, Any], where: str, path: str = "") -> None:
    for key, value in layer.items():
        if key not in known:
            close = get_close_matches(str(key).lower(), known, n=1)
            hint = f"use {', '.join(known)}" if known else "this method has no settings"
            hint = f"did you mean {path}{close[0]}?" if close else hint
            raise UserError(f"{where}: unknown key {path}{key}; {hint}")
        if isinstance(value, dict) and known[key] is not None:
            refuse_unknown_keys(value, known[key], where, f"{path}{key}.")
