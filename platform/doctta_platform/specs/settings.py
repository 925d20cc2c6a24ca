"""The settings of a model and of a training run."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

WordOrder = Literal["given", "geometric", "layout"]


def _refuse_boolean(value: Any) -> Any:
    # YAML reads "yes" and "off" as booleans, which would otherwise pass for 1 and 0.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_refuse_boolean)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Real = Annotated[float, BeforeValidator(_refuse_boolean)]
Schedule = Annotated[Literal["constant", "linear", "inverse"], AnyCase]


class Settings(BaseModel):
    """Immutable and strict: an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class BackboneSettings(Settings):
    encoder: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """A Hugging Face name or folder, of a kind that models/kinds.py lists."""
    graft: bool = True
    """Give a text encoder the page's geometry. Off, or on plain text, it reads the words alone."""
    boxes: Annotated[Literal["word", "line"] | None, AnyCase] = None
    """Give a layout model each word's own box, or its line's. By default, as it was pretrained."""
    bottleneck: Whole = Field(default=0, ge=0, le=8192)
    """Above 0, the width of a linear layer and a batch norm before the head."""
    window_tokens: Whole = Field(default=512, ge=16)
    """The most tokens read at once. A longer page becomes several windows."""
    window_overlap: Whole = Field(default=64, ge=0)
    """Tokens that neighbouring windows share, so that words at an edge keep their context."""
    dropout: Real = Field(default=0.0, ge=0, lt=1)
    """Above 0, steps are slower and results depend on the number of workers."""
    word_order: Annotated[WordOrder, AnyCase] = "given"
    """Read words as the file lists them, or sort them by their boxes: see docs/backbones.md."""

    @model_validator(mode="after")
    def _overlap_leaves_room(self) -> Self:
        if self.window_overlap > self.window_tokens // 2:
            raise ValueError("window_overlap may be at most half of window_tokens")
        return self


class LoopSettings(Settings):
    epochs: Whole = Field(default=2, ge=0, le=10_000)
    """Passes over the pages."""
    batch_size: Whole = Field(default=4, ge=1, le=4096)
    """Pages, questions or sentences in one optimiser step, over all workers."""
    learning_rate: Real = Field(default=5e-5, gt=0)
    """AdamW's peak rate for the pretrained encoder."""
    new_layer_boost: Real = Field(default=1.0, gt=0)
    """The rate of the layers that we add to the encoder, as a multiple of `learning_rate`."""
    weight_decay: Real = Field(default=0.01, ge=0)
    """AdamW's decay, on matrices only."""
    schedule: Schedule = "constant"
    """`linear` warms up for a tenth of the run, then falls to 0. `inverse` falls to a sixth."""
    train_word_embeddings: bool = True
    """Off, the vocabulary's table stays fixed, which makes a step cheaper."""
    cpu_bfloat16: bool = False
    """Take the steps in bfloat16, if the processor has it. A GPU that has it always does."""


class MaskingSettings(LoopSettings):
    mask_share: Real = Field(default=0.15, ge=0, lt=1)
    """The share of text tokens picked for masked visual-language modelling (MVLM)."""
    mvlm_weight: Real = Field(default=1.0, ge=0)
    """The weight of the MVLM loss."""


class SourceSettings(MaskingSettings):
    epochs: Whole = Field(default=6, ge=1, le=10_000)
    batch_size: Whole = Field(default=2, ge=1, le=4096)
    learning_rate: Real = Field(default=2e-4, gt=0)
    new_layer_boost: Real = Field(default=5.0, gt=0)
    schedule: Schedule = "linear"
    train_word_embeddings: bool = False
    mvlm_weight: Real = Field(default=0.1, ge=0)
    geometric_share: Real = Field(default=0.25, ge=0, le=1)
    """How often a page is shown in geometric order, which is what OCR gives."""
    layout_noise: Real = Field(default=0.05, ge=0)
    """The deviation of the noise added to each word's layout features."""
    empty_window_share: Real = Field(default=1.0, gt=0, le=1)
    """Of the windows that hold no entity, the share that an epoch trains on."""
    patience: Whole = Field(default=0, ge=0)
    """Above 0, after this many epochs that gain under a point, one last epoch follows."""
