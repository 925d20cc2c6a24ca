"""Pages as a worse scan might give them, so that a model cannot learn its labels by rote."""

from collections.abc import Sequence

from numpy.random import Generator

from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import PreparedBatch, with_own_labels
from doctta_platform.models.augmentation import jittered, misread
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import AugmentingSettings
from doctta_platform.windows.batch import pack
from doctta_platform.windows.window import Window


def augmented_batch(
    windows: Sequence[Window],
    randoms: Sequence[Generator],
    settings: AugmentingSettings,
    tagger: Tagger,
) -> PreparedBatch:
    def augment(window: Window, random: Generator) -> Window:
        window = misread(window, settings.misread_share, random, tagger.processor)
        return jittered(window, settings.box_jitter, random)

    batch = pack(list(map(augment, windows, randoms)), tagger.network.device)
    masked, _ = mask_tokens(batch, randoms, settings.mask_share, tagger)
    return with_own_labels(masked.without_mvlm())
