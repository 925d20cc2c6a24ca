"""`models import` and `models export`."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import staging_folder, walk
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.inference.predictor import Predictor
from doctta_platform.models.config import CONFIG_FILE, ModelConfig
from doctta_platform.models.hub import fetch_encoder, require_libraries
from doctta_platform.reports.model_card import model_card
from doctta_platform.specs.names import user_path
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.specs.tasks import TaskName
from doctta_platform.store.files import checksum, key_of
from doctta_platform.store.models import Model, Provenance
from doctta_platform.store.tenant import Tenant

# Any encoder reads this many, so only the checkpoint's kind and files are checked.
_ANY_WINDOW = {"window_tokens": 16, "window_overlap": 0}


@dataclass(frozen=True)
class Imported:
    model: str
    version: int
    serving: int | None
    task: TaskName
    labels: list[str]


@dataclass(frozen=True)
class Exported:
    model: str
    version: int
    folder: str
    transformers: bool
    """Whether plain transformers loads it too."""


def import_model(tenant: Tenant, checkpoint: str, name: str | None) -> Imported:
    """It serves if no other version does."""
    folder = user_path(checkpoint)
    own_name = folder.resolve().name if folder.is_dir() else checkpoint.rpartition("/")[2]
    model = tenant.models.named(
        name or re.sub(r"[^a-z0-9_]+", "-", own_name.lower()).strip("-_")[:63]
    )
    if (folder / CONFIG_FILE).is_file():
        tagger = Predictor.of_export(folder).stored_tagger()
    else:
        try:
            files = fetch_encoder(
                BackboneSettings.model_validate({"encoder": checkpoint or "?", **_ANY_WINDOW})
            )
        except UserError as error:
            raise UserError(str(error).removeprefix("backbone.encoder: ")) from None
        require_libraries(files.model_type)
        from doctta_platform.models.exchange import import_checkpoint

        tagger = import_checkpoint(files, checkpoint)
    with scratch_folder() as scratch:
        tagger.save(scratch)
        provenance = Provenance(
            kind="imported",
            recipe=key_of([checksum(file) for file in sorted(scratch.iterdir())]),
            job="",
            parent=None,
            data={},
            settings={"checkpoint": checkpoint},
            seed=0,
            metrics={},
        )
        tenant.check_not_deleted()
        tenant.reserve(sum(file.size for file in walk(scratch)))
        number = model.publish(scratch, provenance).version
    model.replace_serving(None, number)
    return Imported(
        model.name, number, model.serving(), tagger.config.task.name, tagger.config.labels
    )


def export_model(model: Model, version: int | None, folder: Path) -> Exported:
    number, folder = model.chosen(version), folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty; give a new folder")
    model.verified_folder(number)
    from doctta_platform.models.exchange import write_export
    from doctta_platform.models.tagger import Tagger

    with model.local_copy(number) as stored, staging_folder(folder.parent) as staged:
        is_stock = write_export(Tagger.load(stored), staged)
        card = model_card(model.name, model.version(number), ModelConfig.load(stored), is_stock)
        (staged / "README.md").write_text(card, encoding="utf-8")
        for file in staged.iterdir():
            # safetensors writes files that only their owner can read.
            shutil.copymode(staged / "README.md", file)
        if folder.exists():
            # It may be the working folder, or a mount, which cannot be replaced.
            for file in staged.iterdir():
                shutil.move(file, folder)
        else:
            staged.rename(folder)
    return Exported(model.name, number, str(folder), is_stock)
