"""Training on true labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from doctta_platform.methods.losses import mean_cross_entropy
from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Total, with_own_labels
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import TrainOnTargetSettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.windows.batch import pack
from doctta_platform.windows.window import Window


class Supervised(Method[SourceSettings]):
    """Source training. MVLM runs beside it, so that adaptation finds that head trained."""

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        clean = pack(list(map(self._with_layout_noise, windows, randoms)), self.network.device)
        return with_own_labels(*mask_tokens(clean, randoms, self.settings.mask_share, self.tagger))

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        tags = self.label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        mvlm = mean_cross_entropy(logits.vocabulary, prepared.true_tokens, total)
        return Loss(tags + self.settings.mvlm_weight * mvlm, parts={"tags": tags, "mvlm": mvlm})

    def _with_layout_noise(self, window: Window, random: Generator) -> Window:
        if window.layout is None:
            return window
        measures = window.layout.measures
        noise = self.settings.layout_noise * random.standard_normal(measures.shape, np.float32)
        return replace(window, layout=replace(window.layout, measures=measures + noise))


class TrainOnTarget(Method[TrainOnTargetSettings]):
    """The upper bound: it learns the very labels that it is scored on."""

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        tags = self.label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        return Loss(tags, parts={"tags": tags})
