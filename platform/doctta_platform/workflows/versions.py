"""A model's versions as `models list` and `models show` give them."""

from dataclasses import asdict
from typing import Any

from doctta_platform.store.catalogue import Models
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.shares import SharedModel


def list_versions(models: Models, name: str | None) -> list[dict[str, Any]]:
    chosen = [models.existing(name)] if name else models.all()
    return [_describe(model, version) for model in chosen for version in model.versions()]


def show_version(model: Model, number: int | None) -> dict[str, Any]:
    """By default the one that serves, or else the newest."""
    if number is None:
        number = model.serving() or model.versions()[-1].version
    return _describe(model, model.version(number))


def _describe(model: Model, version: ModelVersion) -> dict[str, Any]:
    details: dict[str, Any] = asdict(version)
    del details["upload"], details["pooled"]
    provenance: dict[str, Any] = details.pop("provenance")
    serving = model.serving() == version.version
    return (
        {"model": model.name, "version": version.version, "serving": serving}
        | provenance
        | details
        | {"shared": isinstance(model, SharedModel), "adapter": version.base is not None}
    )
