"""TENT (Wang et al., 2021): lower the entropy by training only the norm layers' scale and shift."""

from collections.abc import Iterable

from torch import nn

from doctta_platform.methods.losses import entropy, mean_of
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Total, target_positions
from doctta_platform.models.layers import SharedBatchNorm
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import TentSettings


class Tent(Method[TentSettings]):
    def trains(self) -> Iterable[nn.Parameter]:
        for module in self.network.modules():
            if isinstance(module, nn.LayerNorm | SharedBatchNorm):
                yield from module.parameters()

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        tags = self.network.head.among_outputs(logits.tags)
        mean = mean_of(entropy(tags[target_positions(prepared.batch)]), total)
        return Loss(mean, parts={"entropy": mean})
