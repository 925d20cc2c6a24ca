"""Encoders that were pretrained on pages, each given what its own processor would give it."""

from typing import ClassVar

import torch
from torch import Tensor

from doctta_platform.documents.document import BOX_SCALE
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Network, States
from doctta_platform.windows.batch import Batch


class LayoutModel(Network):
    pads = True
    separator_box: ClassVar[int]
    """All four sides of it. The start token's and a question's boxes are zeros."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.add_heads(self.width)

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.page_boxes is not None
        is_word = batch.token_words >= 0
        is_separator = ~is_word & (batch.token_ids == self.config.special_tokens.end)
        others = self.separator_box * is_separator[:, None]
        boxes = torch.where(is_word[:, None], batch.page_boxes[batch.token_words], others)
        return {
            "input_ids": batch.padded(batch.token_ids, self.encoder.config.pad_token_id),
            "bbox": batch.padded(boxes),
            "token_type_ids": batch.padded(self.token_types(batch)),
            "attention_mask": batch.padded(batch.seen_tokens()),
        }

    def read(self, batch: Batch) -> States:
        padded = self.encoder(**self.inputs(batch)).last_hidden_state
        states = padded[batch.token_windows, batch.position_ids]
        return States(states, states[batch.first_tokens], self.word_embeddings.weight)


class LayoutLM(LayoutModel):
    separator_box = BOX_SCALE


class LiLT(LayoutModel):
    separator_box = 0


class LayoutLMv2(LayoutModel):
    separator_box = BOX_SCALE

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.images is not None
        # detectron2 takes blue, green, red, from 0 to 255.
        return super().inputs(batch) | {"image": batch.images.flip(1).float()}


class LayoutLMv3(LayoutModel):
    separator_box = 0

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.images is not None
        return super().inputs(batch) | {"pixel_values": batch.images / 127.5 - 1}
