"""Everything needed to rebuild a model, besides its weights and its tokenizer."""

from typing import Any, Final, Literal

from doctta_platform.specs.settings import BackboneSettings, Settings

ARCHITECTURE: Final = "layout-graft-1"


class SpecialTokens(Settings):
    start: int
    end: int
    mask: int
    unknown: int


class ModelConfig(Settings):
    architecture: Literal["layout-graft-1"] = ARCHITECTURE
    """Stored weights depend on the layout features and attention penalties of this name."""
    tags: tuple[str, ...]
    backbone: BackboneSettings
    special_tokens: SpecialTokens
    encoder_config: dict[str, Any]
    """The encoder's transformers configuration."""
