"""BN (Schneider et al., 2020): the batch norm's statistics become the target's. Nothing trains."""

from torch import Tensor, nn

from doctta_platform.methods.method import Method, Target
from doctta_platform.specs.methods import BatchNormSettings


class BatchNorm(Method[BatchNormSettings]):
    def start(self, target: Target) -> None:
        assert self.network.bottleneck is not None
        norm = self.network.bottleneck.norm
        sums = norm.sums(norm.mean.new_zeros(0, len(norm.mean)))

        def add(_: nn.Module, inputs: tuple[Tensor, Tensor]) -> None:
            rows, counted = inputs
            sums.add_(norm.sums(rows[counted]))

        with norm.register_forward_pre_hook(add):
            for _ in target.read():
                pass
        norm.mean, norm.variance = norm.statistics(target.sum(sums))
