"""OCR of the parts of a page that its text layer does not spell."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from doctta_platform.documents.document import Box
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.pdf.canvas import Canvas
from doctta_platform.readers.scans.pdf.glyphs import around

# All in points.
_LEAST_WIDTH, _LEAST_HEIGHT, _NEAR, _MARGIN = 16, 6, 30, 4
_COVERED_SHARE = 0.4


def worth_reading(boxes: Sequence[Box]) -> list[Box]:
    """Those near each other as one band, for a scan may be stored in strips. No rules or icons."""
    bands: list[Box] = []
    for box in sorted(boxes, key=lambda one: one[1]):
        if bands and box[1] <= bands[-1][3] + _NEAR:
            bands[-1] = around([bands[-1], box])
        else:
            bands.append(box)
    return [b for b in bands if b[2] - b[0] >= _LEAST_WIDTH and b[3] - b[1] >= _LEAST_HEIGHT]


def read_regions(canvas: Canvas, regions: list[Box], without: Collection[int]) -> Iterator[Piece]:
    """With those text objects left out, which need no reading."""
    image, scale = canvas.picture(ocr.PIXELS, without), canvas.scale_for(ocr.PIXELS)
    for left, top, right, bottom in regions:
        # A line's plainest letters may lie beyond the outlines that were taken for letters.
        reach = _MARGIN + min(bottom - top, _NEAR)
        corners = np.array([left - reach, top - _MARGIN, right + reach, bottom + _MARGIN]) * scale
        x, y, x_end, y_end = np.clip(corners, 0, image.size * 2).astype(int).tolist()
        for piece in ocr.read_part(image.crop((x, y, x_end, y_end)), image.width * image.height):
            yield piece.moved(x, y).scaled(1 / scale, 1 / scale)


def uncovered(pieces: Sequence[Piece], others: Sequence[Piece]) -> list[Piece]:
    """Those that stand where none of the others do."""
    if not others:
        return list(pieces)
    boxes = np.array([one.box for one in others])

    def is_covered(box: Box) -> bool:
        sizes = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
        # OCR's boxes are higher than a font's, so it is widths that are compared.
        is_level = sizes[:, 1] > np.minimum(boxes[:, 3] - boxes[:, 1], box[3] - box[1]) / 2
        return bool(sizes[is_level, 0].clip(0).sum() > _COVERED_SHARE * (box[2] - box[0]))

    return [piece for piece in pieces if not is_covered(piece.box)]
