"""Our method for a model with fields: learn the values that the pile's templates give away.

`doctta_platform.templates` makes the labels, and the worker mixes in any true ones.
"""

from collections.abc import Sequence

from numpy.random import Generator

from doctta_platform.methods.augmenting import augmented_batch
from doctta_platform.methods.losses import pseudo_label_loss
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Total
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import TemplatesSettings
from doctta_platform.windows.window import Window


class TemplateTraining(Method[TemplatesSettings]):
    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        return augmented_batch(windows, randoms, self.settings, self.tagger)

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        pseudo_label = pseudo_label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        return Loss(pseudo_label, {"pseudo_label": pseudo_label})
