"""DocTTA and DocUDA (Ebrahimi, Arık and Pfister): MVLM, pseudo-labels and diversity."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.losses import (
    diversity_loss,
    entropy,
    mean_cross_entropy,
    pseudo_label_loss,
)
from doctta_platform.methods.masking import mask_tokens, unmasked_positions
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Total
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.windows.batch import pack
from doctta_platform.windows.window import Window


def pseudo_labels(logits: Tensor, settings: DocTTASettings) -> tuple[Tensor, Tensor]:
    """Each position's likeliest label, and whether it is sure enough to keep."""
    confidence, labels = logits.softmax(dim=-1).max(dim=-1)
    certain = entropy(logits) <= settings.entropy_threshold
    confident = confidence >= settings.confidence_threshold
    kept = {"entropy": certain, "confidence": confident, "both": certain & confident}
    return labels, kept[settings.keep_by]


class DocTTA(Method[DocTTASettings]):
    @property
    def mvlm_weight(self) -> float:
        """An untrained head's loss would only shake a trained model's encoder."""
        is_of_use = self.tagger.config.knows_masked_words or self.settings.starts_pretrained
        return self.settings.mvlm_weight * is_of_use

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        clean = pack(windows, self.network.device)
        labels, sure = clean.positions.labels.clone(), torch.zeros_like(clean.positions.counted)
        # The current weights label the clean pages: labels from a masked pass are noisier.
        if of_target := [window for window in windows if not window.from_source]:
            alone = (
                clean if len(of_target) == len(windows) else pack(of_target, self.network.device)
            )
            there = ~clean.positions.from_source
            tags = self.network.head.among_outputs(self.network(alone).tags)
            labels[there], sure[there] = pseudo_labels(tags, self.settings)
        batch, true_tokens = mask_tokens(clean, randoms, self.settings.mask_share, self.tagger)
        if self.settings.hide_masked:
            batch = replace(batch, hidden_tokens=batch.masked_tokens)
        return PreparedBatch(batch, labels, sure & unmasked_positions(batch), true_tokens)

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        kept, unmasked = prepared.taught, unmasked_positions(prepared.batch)
        tags = self.network.head.among_outputs(logits.tags)
        mvlm = mean_cross_entropy(logits.vocabulary, prepared.true_tokens, total)
        pseudo_label = pseudo_label_loss(tags, prepared.tag_ids, kept, total)
        diversity = diversity_loss(tags[unmasked], total)
        return Loss(
            self.mvlm_weight * mvlm
            + self.settings.pseudo_label_weight * pseudo_label
            + self.settings.diversity_weight * diversity,
            parts={
                "mvlm": mvlm,
                "pseudo_label": pseudo_label,
                "diversity": diversity,
                "kept_share": total(kept.sum()) / total(unmasked.sum()).clamp(min=1),
            },
        )


class DocUDA(DocTTA):
    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        on_target = super().loss(logits, prepared, total)
        return on_target.plus(source=self.source_loss(logits, prepared, total))
