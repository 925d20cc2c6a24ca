"""A run's state at the end of an epoch: enough to go on as if it had never stopped."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

Epochs = list[dict[str, float]]


def save_checkpoint(
    file: Path, network: nn.Module, optimiser: torch.optim.Optimizer, recipe: str, epochs: Epochs
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    partial = file.with_suffix(".partial")
    save_file(tensors, partial, metadata={"recipe": recipe, "epochs": json.dumps(epochs)})
    partial.replace(file)


def load_checkpoint(
    file: Path, network: nn.Module, optimiser: torch.optim.Optimizer, recipe: str
) -> Epochs:
    """Returns the logs of the epochs already done. Another recipe's checkpoint is ignored."""
    owners: dict[str, dict[str, torch.Tensor]] = {}
    with safe_open(file, framework="pt") as saved:
        if saved.metadata()["recipe"] != recipe:
            return []
        epochs: Epochs = json.loads(saved.metadata()["epochs"])
        for key in saved.keys():  # noqa: SIM118 - not a dict
            owner, name = key.split("/")
            owners.setdefault(owner, {})[name] = saved.get_tensor(key).clone()
    network.load_state_dict(owners.pop("network"))
    moments = {int(index): state for index, state in owners.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return epochs
