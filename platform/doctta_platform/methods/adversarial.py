"""DANN (Ganin et al., 2016) and CDAN (Long et al., 2018): features that hide their domain."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from doctta_platform.methods.losses import entropy
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Total
from doctta_platform.models.network import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DannSettings

_DISCRIMINATOR_WIDTH = 256
# CDAN's limit, past which it projects the outer product at random to the second size.
_LARGEST_PRODUCT, _PROJECTED = 4096, 1024


class _Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, scale: float) -> Tensor:
        context.scale = scale
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -context.scale * gradient, None


def reverse_gradient(features: Tensor, scale: float) -> Tensor:
    return _Reversed.apply(features, scale)  # type: ignore[no-any-return, no-untyped-call]


class Dann(Method[DannSettings]):
    def __init__(self, tagger: Tagger, settings: DannSettings) -> None:
        super().__init__(tagger, settings)
        width = _DISCRIMINATOR_WIDTH
        self.extras["discriminator"] = nn.Sequential(
            *(nn.Linear(self.shown_width(), width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, 1),
        )

    def shown_width(self) -> int:
        return self.network.classifier.in_features

    def shown(self, logits: Logits) -> tuple[Tensor, Tensor]:
        """What the discriminator sees of each word, and how much the word weighs."""
        return logits.features, logits.features.new_ones(len(logits.features))

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        shown, weights = self.shown(logits)
        # The paper's ramp keeps a discriminator that knows nothing yet from steering the features.
        scale = self.settings.domain_weight * math.tanh(5 * self.progress)
        guesses = self.extras["discriminator"](reverse_gradient(shown, scale)).squeeze(1).float()
        from_source, owned = prepared.batch.words_from_source, prepared.batch.owned
        errors = binary_cross_entropy_with_logits(guesses, from_source.float(), reduction="none")
        # Each domain counts for half, however many words its pages have.
        of_source, of_target = (
            total((weights * errors)[words].sum()) / total(weights[words].sum()).clamp(min=1)
            for words in (owned & from_source, owned & ~from_source)
        )
        source = self.source_loss(logits, prepared, total)
        return Loss(source, {"source": source}).plus(domain=(of_source + of_target) / 2)


class Cdan(Dann):
    def shown_width(self) -> int:
        classes, width = self.network.classifier.weight.shape
        if classes * width <= _LARGEST_PRODUCT:
            return classes * width
        for name, inputs in (("of_features", width), ("of_classes", classes)):
            projection = nn.Linear(inputs, _PROJECTED, bias=False).requires_grad_(False)
            nn.init.normal_(projection.weight)
            self.extras[name] = projection
        return _PROJECTED

    def shown(self, logits: Logits) -> tuple[Tensor, Tensor]:
        predicted = logits.tags.detach()
        probabilities, weights = predicted.softmax(dim=-1), 1 + torch.exp(-entropy(predicted))
        if "of_features" not in self.extras:
            return (probabilities[:, :, None] * logits.features[:, None, :]).flatten(1), weights
        product = self.extras["of_features"](logits.features) * self.extras["of_classes"](
            probabilities
        )
        return product / math.sqrt(_PROJECTED), weights
