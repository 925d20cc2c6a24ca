"""A page or a sentence, and what each kind of backbone is told about it besides its text."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from doctta_platform.documents.document import Document
from doctta_platform.models.config import GRAFT, ModelConfig
from doctta_platform.windows.layout import (
    Floats,
    Indices,
    Layout,
    boxes_around,
    describe_layout,
    in_line_heights,
    phrase_begins,
)

_IMAGE_SIDE = 224


@dataclass(frozen=True)
class Passage:
    config: ModelConfig
    document: Document
    words: Indices
    units: Indices
    document_boxes: Floats | None
    """Of all the document's words, in their pages' units."""

    @cached_property
    def texts(self) -> list[str]:
        return [self.document.words[word] for word in self.words]

    def layout(self, inside: slice) -> Layout | None:
        if self.config.architecture != GRAFT:
            return None
        return describe_layout(
            self.texts[inside], self._in_line_heights[inside], self._written_area
        )

    def page_boxes(self, inside: slice) -> Indices | None:
        return self._on_the_page[inside] if self.config.kind.needs_boxes else None

    @cached_property
    def image(self) -> NDArray[np.uint8] | None:
        if not self.config.kind.needs_images:
            return None
        side = self.config.encoder_config.get("input_size", _IMAGE_SIDE)
        content = self.document.images[self.document.word_pages[self.words[0]]]
        with Image.open(io.BytesIO(content)) as image:
            return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR))

    @cached_property
    def _in_line_heights(self) -> Floats:
        assert self.document_boxes is not None
        return in_line_heights(self.document_boxes[self.words])

    @cached_property
    def _written_area(self) -> Floats:
        return np.asarray(self._in_line_heights[:, 2:].max(axis=0))

    @cached_property
    def _on_the_page(self) -> Indices:
        boxes: Floats = np.array([self.document.boxes[word] for word in self.words])
        usual = "line" if self.config.kind.pretrained_on_line_boxes else "word"
        if (self.config.backbone.boxes or usual) == "line":
            begins = phrase_begins(self._in_line_heights)
            boxes = boxes_around(boxes, np.flatnonzero(begins))[begins.cumsum() - 1]
        return boxes.astype(np.intp)
