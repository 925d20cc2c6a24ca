"""DocTTA (Ebrahimi, Arık and Pfister): test-time adaptation with three losses and no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.masking import mask_tokens, unmasked_words
from doctta_platform.methods.method import Lesson, Loss, Total, mean_cross_entropy
from doctta_platform.models.batch import pack
from doctta_platform.models.encoding import Window
from doctta_platform.models.graft import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import DocTTASettings


def pseudo_labels(logits: Tensor, entropy_threshold: float) -> tuple[Tensor, Tensor]:
    """Each word's likeliest tag, and whether its entropy in nats is low enough to keep it."""
    entropy = torch.special.entr(logits.softmax(dim=-1)).sum(dim=-1)
    return logits.argmax(dim=-1), entropy <= entropy_threshold


def diversity_loss(logits: Tensor, total: Total) -> Tensor:
    """Σ p̄ log p̄, where p̄ is the mean prediction. It is least when p̄ is uniform."""
    words = total(logits.new_tensor(len(logits))).clamp(min=1)
    mean = total(logits.softmax(dim=-1).sum(dim=0)) / words
    return (mean * mean.clamp(min=1e-12).log()).sum()


@dataclass(frozen=True)
class DocTTA:
    tagger: Tagger
    settings: DocTTASettings

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> Lesson:
        # The current weights label the clean pages: labels from a masked pass are noisier.
        clean = pack(windows, self.tagger.network.device)
        labels, sure = pseudo_labels(
            self.tagger.network(clean).tags, self.settings.entropy_threshold
        )
        batch, true_tokens = mask_tokens(clean, randoms, self.settings.mask_share, self.tagger)
        if self.settings.hide_masked:
            batch = replace(batch, hidden_tokens=batch.masked_tokens)
        return Lesson(batch, labels, sure & unmasked_words(batch), true_tokens)

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss:
        kept, unmasked = lesson.taught, unmasked_words(lesson.batch)
        mvlm = mean_cross_entropy(logits.vocabulary, lesson.true_tokens, total)
        pseudo_label = mean_cross_entropy(logits.tags[kept], lesson.tag_ids[kept], total)
        diversity = diversity_loss(logits.tags[unmasked], total)
        return Loss(
            self.settings.mvlm_weight * mvlm
            + pseudo_label
            + self.settings.diversity_weight * diversity,
            parts={
                "mvlm": mvlm,
                "pseudo_label": pseudo_label,
                "diversity": diversity,
                "kept_share": total(kept.sum()) / total(unmasked.sum()).clamp(min=1),
            },
        )
