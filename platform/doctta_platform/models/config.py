"""Everything needed to rebuild a model, besides its weights and its tokenizer."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final, Literal

from doctta_platform.documents.blocks import interrupted_labels
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import labels_of
from doctta_platform.documents.word_parts import AFTER_A_KEY, cuts_that_free
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.models.kinds import KINDS, Kind
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.settings import BackboneSettings, Settings
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.fields.decoder import FieldDecoding, as_decoded
from doctta_platform.tasks.registry import StoredTask
from doctta_platform.tasks.tagging import Tagging
from doctta_platform.templates.familiarity import Fingerprint
from doctta_platform.templates.profiles import FieldProfile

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
    word_cuts: tuple[str, ...] = ()
    """Where it cuts words into parts before reading them, as documents/word_parts.py names it."""
    block_labels: tuple[str, ...] = ()
    """The labels whose lines may alternate with other text, and are joined by their boxes."""
    decoder: dict[str, FieldDecoding] = {}  # noqa: RUF012
    """Without one, as before format 6, a field is the surest entity of its tags."""
    profiles: dict[str, FieldProfile] = {}  # noqa: RUF012
    """What its source showed of each field, by which a new template's slots are matched."""
    familiar: tuple[Fingerprint, ...] = ()
    """The templates that it has learnt. On any other it is less confident."""

    @classmethod
    def load(cls, folder: StorePath) -> "ModelConfig":
        return cls.model_validate_json((folder / CONFIG_FILE).read_bytes())

    def save(self, folder: Path) -> None:
        optional = ("word_cuts", "block_labels", "decoder", "profiles", "familiar")
        unused = {name for name in optional if not getattr(self, name)}
        written = self.model_dump_json(indent=2, exclude=unused)
        (folder / CONFIG_FILE).write_text(written, encoding="utf-8")

    @property
    def model_type(self) -> str:
        return str(self.encoder_config["model_type"])

    @property
    def kind(self) -> Kind:
        return KINDS[self.model_type]

    @property
    def labels(self) -> list[str]:
        return labels_of(self.tags)

    @property
    def value_fields(self) -> Fields:
        return self.task.value_fields(self.fields, self.labels)

    @property
    def usual_familiarity(self) -> float:
        """Of the documents that it was calibrated on."""
        return self.calibration.familiarity if self.calibration else 1

    @property
    def single_fields(self) -> Fields:
        """Those with one value a document, as the decoder types them. A slot holds such a one."""
        fields = as_decoded(self.value_fields, self.decoder)
        return {name: field for name, field in fields.items() if not field.repeated}

    @property
    def matched_fields(self) -> Fields:
        """Those, and the tables' columns."""
        return self.single_fields | {name: one for name, one in self.fields.items() if one.column}

    def number_of(self, tag: str) -> int | None:
        """A head without B- tags begins an entity with I-."""
        known = (one for one in (tag, f"I{tag[1:]}") if one in self.tags)
        return next(map(self.tags.index, known), None)

    def able_to_learn(self, training: Iterable[LabelledDocument]) -> "ModelConfig":
        """With the cuts and blocks that a CSV's values need. Annotated tags need none."""
        cuts, blocks = set(self.word_cuts), set(self.block_labels)
        for labelled in training if self.tags else ():
            if labelled.placed is not None:
                document = labelled.document
                cuts.update(AFTER_A_KEY, *(cuts_that_free(e, document) for e in labelled.placed))
                blocks |= interrupted_labels(document, labelled.placed)
        changes = {"word_cuts": tuple(sorted(cuts)), "block_labels": tuple(sorted(blocks))}
        return self.model_copy(update=changes)

    @property
    def suits_onnx(self) -> bool:
        """Its layers are BERT's own, wide enough to repay a call, and fit in one ONNX file."""
        given = self.encoder_config
        width = given.get("hidden_size") or given.get("dim", 0)
        layers = given.get("num_hidden_layers") or given.get("n_layers", 0)
        return bool(
            not (self.kind.needs_boxes or given.get("is_decoder"))
            and (given.get("hidden_act") or given.get("activation")) == "gelu"
            and width >= 128
            and 0 < 48 * layers * width**2 < 1.5e9
        )

    @property
    def needs_boxes(self) -> bool:
        return self.architecture == GRAFT or self.kind.needs_boxes


def architecture_of(backbone: BackboneSettings, kind: Kind) -> Architecture:
    return GRAFT if backbone.graft and not kind.needs_boxes else STOCK
