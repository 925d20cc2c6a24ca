"""Where each word stands, on a page or in plain text."""

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document


def boxes_of(document: Document) -> NDArray[np.float64]:
    """Plain text is set as a typewriter would, with lines 1 high."""
    if document.pages:
        return document.boxes_in_page_units()
    boxes, line, column, previous = [], 0, 0, 0
    for start, end in document.offsets:
        lines = document.text[previous:start].split("\n")
        line += len(lines) - 1
        column = column * (len(lines) == 1) + len(lines[-1].replace("\t", " " * 8))
        boxes.append((column / 2, 2 * line, (column + end - start) / 2, 2 * line + 1))
        column, previous = column + end - start, end
    return np.array(boxes, dtype=float).reshape(-1, 4)
