"""The networks, by the name of their architecture or of their transformers `model_type`."""

from doctta_platform.models.backbones.graft import LayoutGraft
from doctta_platform.models.backbones.layout_models import LayoutLM, LayoutLMv2, LayoutLMv3, LiLT
from doctta_platform.models.backbones.text import TextEncoder
from doctta_platform.models.config import GRAFT, ModelConfig
from doctta_platform.models.hub import require_libraries
from doctta_platform.models.network import Network

_LAYOUT_MODELS = {
    "layoutlm": LayoutLM,
    "layoutlmv2": LayoutLMv2,
    "layoutlmv3": LayoutLMv3,
    "lilt": LiLT,
}


def build_network(config: ModelConfig) -> Network:
    """With random weights."""
    require_libraries(config.model_type)
    if config.kind.needs_boxes:
        return _LAYOUT_MODELS[config.model_type](config)
    return LayoutGraft(config) if config.architecture == GRAFT else TextEncoder(config)
