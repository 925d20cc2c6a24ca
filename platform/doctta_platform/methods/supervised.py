"""Source training: true tags, with MVLM beside them so that adaptation finds its head trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator

from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import Lesson, Loss, Total, mean_cross_entropy
from doctta_platform.models.batch import pack
from doctta_platform.models.encoding import Window
from doctta_platform.models.graft import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import SourceSettings


@dataclass(frozen=True)
class Supervised:
    tagger: Tagger
    settings: SourceSettings

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> Lesson:
        device = self.tagger.network.device
        clean = pack(list(map(self._with_layout_noise, windows, randoms)), device)
        batch, true_tokens = mask_tokens(clean, randoms, self.settings.mask_share, self.tagger)
        tag_ids = torch.cat([torch.as_tensor(window.tag_ids) for window in windows]).to(device)
        return Lesson(batch, tag_ids, batch.owned, true_tokens)

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss:
        tags = mean_cross_entropy(logits.tags[lesson.taught], lesson.tag_ids[lesson.taught], total)
        mvlm = mean_cross_entropy(logits.vocabulary, lesson.true_tokens, total)
        return Loss(tags + self.settings.mvlm_weight * mvlm, parts={"tags": tags, "mvlm": mvlm})

    def _with_layout_noise(self, window: Window, random: Generator) -> Window:
        measures = window.layout.measures
        noise = self.settings.layout_noise * random.standard_normal(measures.shape, np.float32)
        return replace(window, layout=replace(window.layout, measures=measures + noise))
