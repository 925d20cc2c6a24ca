"""Everything needed to rebuild a model, besides its weights and its tokenizer."""

from pathlib import Path
from typing import Any, Final, Literal

from doctta_platform.documents.tags import labels_of
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.models.kinds import KINDS, Kind
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.settings import BackboneSettings, Settings
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.registry import StoredTask
from doctta_platform.tasks.tagging import Tagging

CONFIG_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
ADAPTER_FILE = "adapter.safetensors"
GRAFT: Final = "layout-graft-1"
STOCK: Final = "stock-1"
Architecture = Literal["layout-graft-1", "stock-1"]


class SpecialTokens(Settings):
    start: int
    end: int
    mask: int
    unknown: int


class ModelConfig(Settings):
    architecture: Architecture = GRAFT
    """A stored graft depends on the layout features and attention penalties of its name."""
    task: StoredTask = Tagging()
    tags: tuple[str, ...]
    """Empty for question answering."""
    backbone: BackboneSettings
    special_tokens: SpecialTokens
    encoder_config: dict[str, Any]
    """The encoder's transformers configuration."""
    fields: Fields = {}  # noqa: RUF012 - pydantic copies it
    imported_labels: tuple[str, ...] = ()
    """What an imported checkpoint calls each of `tags`, in which some may then repeat."""
    two_layer_head: bool = False
    """As in some of LayoutLMv3's checkpoints."""
    knows_masked_words: bool = True
    """Off where the MVLM head is untrained, as in most checkpoints that were fine-tuned."""
    tag_shares: dict[str, float] = {}  # noqa: RUF012
    """Of the words that it was trained on. Empty if it was imported, or stored before format 5."""
    calibration: Calibration | None = None

    @classmethod
    def load(cls, folder: StorePath) -> "ModelConfig":
        return cls.model_validate_json((folder / CONFIG_FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / CONFIG_FILE).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    @property
    def model_type(self) -> str:
        return str(self.encoder_config["model_type"])

    @property
    def kind(self) -> Kind:
        return KINDS[self.model_type]

    @property
    def labels(self) -> list[str]:
        return labels_of(self.tags)

    def number_of(self, tag: str) -> int | None:
        """A head without B- tags begins an entity with I-."""
        known = (one for one in (tag, f"I{tag[1:]}") if one in self.tags)
        return next(map(self.tags.index, known), None)

    @property
    def needs_boxes(self) -> bool:
        return self.architecture == GRAFT or self.kind.needs_boxes


def architecture_of(backbone: BackboneSettings, kind: Kind) -> Architecture:
    return GRAFT if backbone.graft and not kind.needs_boxes else STOCK
