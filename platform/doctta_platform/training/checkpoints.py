"""A run's state at the end of an epoch: enough to go on as if it had never stopped."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from torch import nn

from doctta_platform.models.tagger import save_tensors

Epochs = list[dict[str, float]]


@dataclass(frozen=True)
class History:
    epochs: Epochs = field(default_factory=list)
    curve: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class RunState:
    learner: nn.Module
    optimiser: torch.optim.Optimizer
    buffers: dict[str, torch.Tensor]
    recipe: str

    def save(self, file: Path, history: History) -> None:
        owners = {"learner": self.learner.state_dict(), "memory": self.buffers}
        owners |= self.optimiser.state_dict()["state"]
        tensors = {
            f"{owner}/{name}": value.contiguous()
            for owner, values in owners.items()
            for name, value in values.items()
        }
        logs = {name: json.dumps(log) for name, log in vars(history).items()}
        save_tensors(tensors, file, {"recipe": self.recipe, **logs})

    def load(self, file: Path) -> History:
        """Returns the logs of the epochs already done. Another recipe's checkpoint is ignored."""
        owners: dict[str, dict[str, torch.Tensor]] = {}
        with safe_open(file, framework="pt") as saved:
            if saved.metadata()["recipe"] != self.recipe:
                return History()
            logs = [json.loads(saved.metadata().get(name, "[]")) for name in ("epochs", "curve")]
            for key in saved.keys():  # noqa: SIM118 - not a dict
                owner, name = key.split("/")
                owners.setdefault(owner, {})[name] = saved.get_tensor(key).clone()
        self.learner.load_state_dict(owners.pop("learner"))
        for name, value in owners.pop("memory", {}).items():
            self.buffers[name] = value.to(self.buffers.get(name, value).device)
        moments = {int(index): state for index, state in owners.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        return History(*logs)
