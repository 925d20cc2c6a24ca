"""A model's versions: as `models list` and `models show` give them, and copied."""

import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from doctta_platform.errors import UserError
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.models.config import ModelConfig
from doctta_platform.store.catalogue import Models
from doctta_platform.store.files import key_of, those_readable
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Model, ModelVersion, Provenance
from doctta_platform.store.origin import Origin
from doctta_platform.store.shares import SharedModel


def list_versions(
    models: Models, name: str | None, damaged: list[str] | None = None
) -> list[dict[str, Any]]:
    def described(model: Model) -> list[dict[str, Any]]:
        return [_describe(model, version) for version in model.readable_versions(damaged)]

    chosen = [models.existing(name)] if name else models.all()
    return [version for own in those_readable(chosen, described, damaged) for version in own]


def show_version(model: Model, number: int | None) -> dict[str, Any]:
    """By default the one that serves, or else the newest."""
    if number is None:
        number = model.serving() or model.versions()[-1].version
    return _describe(model, model.version(number))


def publish_with_config(
    model: Model, owner: Model, number: int, config: ModelConfig, provenance: Provenance
) -> int:
    """The owner's weights as a version of their own, since a version never changes."""
    stays_adapter = model == owner and provenance.parent == owner.version(number).base
    with scratch_folder() as staged, owner.local_copy(number, not stays_adapter) as files:
        shutil.copytree(files, staged, dirs_exist_ok=True)
        config.save(staged)
        return model.publish(staged, provenance).version


def publish_refitted(
    model: Model,
    number: int,
    changes: dict[str, Any],
    metrics: dict[str, float] | None = None,
    **settings: str,
) -> int:
    """The same weights with another calibration or decoder. The rest joins its record."""
    config = ModelConfig.load(model.verified_folder(number)).model_copy(update=changes)
    made = model.version(number).provenance
    provenance = replace(
        made,
        recipe=key_of(made.recipe, config.model_dump(mode="json", include=set(changes))),
        parent=made.parent if made.kind == "adapted" else number,
        settings=made.settings | settings,
        origin=Origin("calibrate", settings.get("calibrated_on")),
        metrics=made.metrics | (metrics or {}),
    )
    return publish_with_config(model, model, number, config, provenance)


def _describe(model: Model, version: ModelVersion) -> dict[str, Any]:
    details: dict[str, Any] = asdict(version)
    del details["upload"], details["pooled"]
    provenance: dict[str, Any] = details.pop("provenance")
    del provenance["origin"]
    origin = _origin_of(model, version)
    serving = model.serving() == version.version
    return (
        {"model": model.name, "version": version.version, "serving": serving}
        | provenance
        | details
        | {"shared": isinstance(model, SharedModel), "adapter": version.base is not None}
        | {"made_by": origin.command, "dataset": origin.dataset}
    )


def _origin_of(model: Model, version: ModelVersion) -> Origin:
    """For a version that does not record it, its settings and its job's record tell."""
    made = version.provenance
    origin = made.origin
    if not origin and "calibrated_on" in made.settings:
        origin = Origin("calibrate", made.settings["calibrated_on"])
    usual = Origin({"source": "train", "adapted": "adapt", "imported": "import"}[made.kind])
    if version.pooled or isinstance(model, SharedModel):
        return Origin((origin or usual).command)  # The dataset is another tenant's.
    if not origin and made.job:
        with suppress(UserError):
            if record := Job(model.folder.parent.parent / "jobs" / made.job).record():
                of = Origin.of_adapting if made.kind == "adapted" else Origin.of_training
                return of(record.spec)
    return origin or usual
