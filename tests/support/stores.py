"""Putting a model's folder into a store without a job."""

import shutil

from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant


def serve(store, name, folder, **fields):
    model = Tenant.open(str(store), "default").models.named(name)
    declared = {label: FieldSettings.model_validate(short) for label, short in fields.items()}
    staged = shutil.copytree(folder, store / f".{name}")
    ModelConfig.load(staged).model_copy(update={"fields": declared}).save(staged)
    provenance = Provenance("source", name, "job", None, {}, {}, 0, {"validation_f1": 1.0})
    model.promote(model.publish(staged, provenance).version)
    return store
