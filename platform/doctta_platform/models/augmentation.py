"""A window as another scan of the same page might give it. Its words keep their places."""

import string
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from doctta_platform.documents.document import BOX_SCALE
from doctta_platform.models.processor import DocumentProcessor
from doctta_platform.windows.layout import Floats, describe_layout
from doctta_platform.windows.window import EncodedDocument, Window


def augment(document: EncodedDocument, processor: DocumentProcessor) -> EncodedDocument:
    """The same for every model, so that they can be compared on it."""
    windows = []
    for window in document.windows:
        random = np.random.default_rng(window.token_ids)
        windows.append(jittered(misread(window, 0.04, random, processor), 0.08, random))
    return replace(document, windows=tuple(windows))


def misread(
    window: Window, share: float, random: Generator, processor: DocumentProcessor
) -> Window:
    """Replaces this share of the letters and digits."""
    if not share:
        return window
    # The window's own letters, so that any script is misread as itself.
    letters = [one for word in window.texts for one in word.lower() if one.isalpha()]

    def read(character: str) -> str:
        if not character.isalnum() or random.random() >= share:
            return character
        alike = letters if character.isalpha() else string.digits
        other = alike[random.integers(len(alike))]
        return other.upper() if character.isupper() else other

    return processor.reworded(window, ["".join(map(read, word)) for word in window.texts])


def jittered(window: Window, deviation: float, random: Generator) -> Window:
    """Moves each edge of each box, and slants the page. `deviation` is in word heights."""
    if deviation and (layout := window.layout):
        boxes = _moved(layout.boxes, deviation, random)
        return replace(window, layout=describe_layout(window.texts, boxes, layout.written_area))
    if deviation and window.page_boxes is not None:
        # Some backbones give a line's words one box, and they must still share it.
        distinct, of_word = np.unique(window.page_boxes, axis=0, return_inverse=True)
        boxes = _moved(distinct.astype(float), deviation, random)[of_word.reshape(-1)]
        return replace(window, page_boxes=boxes.clip(0, BOX_SCALE).astype(np.intp))
    return window


def _moved(boxes: Floats, deviation: float, random: Generator) -> Floats:
    heights, across = boxes[:, 3:] - boxes[:, 1:2], boxes[:, :1] - boxes[:, 0].mean()
    slant = across * random.normal(0, deviation / 5) * [0, 1, 0, 1]
    moved = boxes + slant + heights * random.normal(0, deviation, boxes.shape)
    return np.sort(moved.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
