"""Putting a model's folder into a store without a job."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from doctta_platform.filesystem.paths import walk, whole_file
from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.store.job_state import LEASE_SECONDS
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant


def serve(store, name, folder, **fields):
    """Not calibrated, like an imported model."""
    model = Tenant.open(str(store), "default").models.named(name)
    declared = {label: FieldSettings.model_validate(short) for label, short in fields.items()}
    staged = shutil.copytree(folder, store / f".{name}")
    config = ModelConfig.load(staged).model_copy(update={"fields": declared, "calibration": None})
    config.save(staged)
    provenance = Provenance("source", name, "job", None, {}, {}, 0, {"validation_f1": 1.0})
    model.promote(model.publish(staged, provenance).version)
    return store


def publish(model, recipe, kind="source", **data):
    """A version of two small files that both hold its recipe."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("config", "weights"):
            Path(folder, name).write_text(recipe)
        parent = 1 if kind == "adapted" else None
        provenance = Provenance(kind, recipe, "job", parent, data, {}, 0, {})
        return model.publish(Path(folder), provenance).version


def contents(folder):
    return {file.name: (folder / file.name).read_bytes() for file in walk(folder)}


def put(file, content=b"content"):
    with whole_file(file) as stream:
        stream.write(content)
    return file


def fall_silent(fence, seconds=LEASE_SECONDS + 1):
    """As if the driver's last heartbeat were that long ago."""
    fence.change(lambda state: replace(state, heartbeat=state.heartbeat - seconds))
