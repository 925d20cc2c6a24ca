"""Loading a model in the form that predicts fastest here."""

from dataclasses import replace
from pathlib import Path

import torch

from doctta_platform.models.adapters import Adapter
from doctta_platform.models.config import ADAPTER_FILE, ModelConfig
from doctta_platform.models.cpu_layers import gains_by_int8, speed_up
from doctta_platform.models.exchange import load_export
from doctta_platform.models.tagger import Tagger


def load_to_predict(folder: Path, device: torch.device, int8: bool) -> Tagger:
    config, adapter = ModelConfig.load(folder), folder / ADAPTER_FILE
    if device.type != "cpu" or not config.suits_onnx:
        (tagger := load_export(folder)).network.to(device)
        return tagger
    int8 = int8 and gains_by_int8(config)
    if not (int8 and adapter.exists()):
        speed_up((tagger := load_export(folder)).network, int8)
        return tagger
    # As a server does it. Merged first, the weights would be rounded differently.
    tagger = Tagger.load(folder, with_adapter=False)
    speed_up(tagger.network, int8, takes_adapter=True)
    return replace(tagger, network=Adapter.load(adapter, device).worn_by(tagger.network))
