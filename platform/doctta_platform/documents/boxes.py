"""The one rule for boxes that come from outside."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doctta_platform.documents.document import BOX_SCALE, Box, Page
from doctta_platform.errors import UserError

MAX_COORDINATE = 1e9
MIN_SIDE = 1e-9
"""Of a page. Far smaller numbers count as zero where models run."""


@dataclass
class BoxRepairs:
    """How many boxes needed each kind of repair."""

    clipped: int = 0
    reordered: int = 0

    def __str__(self) -> str:
        return f"{self.clipped} clipped to the page, {self.reordered} with their corners swapped"


def box_around(points: Sequence[float]) -> Box:
    """The upright box of x, y, x, y and so on. A NaN stays, for `normalise_box` to refuse."""
    across, down = np.array(points[0::2]), np.array(points[1::2])
    return float(across.min()), float(down.min()), float(across.max()), float(down.max())


def normalise_box(corners: Sequence[float], page: Page, place: str, repairs: BoxRepairs) -> Box:
    """Scale a box to 0..1000, ordering its corners and clipping it to the page.

    `place` names the document and word for the error that a hopeless box raises.
    """
    if not all(abs(value) <= MAX_COORDINATE for value in corners):
        raise UserError(f"{place}: the box {list(corners)} is not four numbers of a sane size")
    left, right = sorted((corners[0], corners[2]))
    top, bottom = sorted((corners[1], corners[3]))
    if right < 0 or bottom < 0 or left > page.width or top > page.height:
        raise UserError(
            f"{place}: the box {list(corners)} lies off the {page.width:g}x{page.height:g} page;"
            " check the page's size and the boxes' units"
        )
    on_page = (max(left, 0), max(top, 0), min(right, page.width), min(bottom, page.height))
    repairs.reordered += (left, top, right, bottom) != tuple(corners)
    repairs.clipped += on_page != (left, top, right, bottom)
    return (
        on_page[0] / page.width * BOX_SCALE,
        on_page[1] / page.height * BOX_SCALE,
        on_page[2] / page.width * BOX_SCALE,
        on_page[3] / page.height * BOX_SCALE,
    )
