"""AdamW, and its learning rate at each step."""

import torch
from torch import nn

from doctta_platform.specs.settings import LoopSettings
from doctta_platform.training.gradients import TrainedModules

_WARM_UP_SHARE = 0.1


def make_optimiser(learner: TrainedModules, settings: LoopSettings) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in learner.named_parameters():
        if weight.requires_grad:
            boost = 1.0 if name.startswith("network.encoder.") else settings.new_layer_boost
            decay = settings.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault((settings.learning_rate * boost, decay), []).append(weight)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), weights in groups.items()
        ],
        fused=True,
    )


def set_learning_rate(
    optimiser: torch.optim.Optimizer,
    settings: LoopSettings,
    step: int,
    steps: int,
    factor: float = 1.0,
) -> None:
    scale = 1.0
    if settings.schedule == "linear":
        warm_up = _WARM_UP_SHARE * steps
        scale = min((step + 1) / warm_up, (steps - step) / (steps - warm_up), 1.0)
    elif settings.schedule == "inverse":
        scale = (1 + 10 * step / steps) ** -0.75
    for group in optimiser.param_groups:
        group["lr"] = group["peak_lr"] * scale * factor
