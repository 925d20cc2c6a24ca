"""OCR by RapidOCR, whose PP-OCR models come in its own package."""

import os
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import zip_longest
from typing import Any

import numpy as np
from PIL import Image

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Page
from doctta_platform.errors import UserError
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.scans.scan import Scan, as_preview, shrunk

PIXELS = 4_000_000
"""A4 at 200 dots an inch."""

_LONGEST_SIDE = 8000
_LEAST_SCORE = 0.5
_UPRIGHT_SCORE = 0.95
_LINES_TO_TRY = 5


def is_installed() -> bool:
    return bool(find_spec("rapidocr") and find_spec("onnxruntime"))


def recognise(image: Image.Image, page: Page, keep_image: bool) -> Scan:
    """The words of a page that may lie on its side or its head, in the units of `page`."""
    image = shrunk(image, PIXELS)
    found = _read(image)
    if turns := _turns_for(image, found):
        image = image.rotate(90 * turns, expand=True)
        page = Page(page.height, page.width) if turns % 2 else page
        found = _read(image)
    scales = (page.width / image.width, page.height / image.height)
    pieces = tuple(piece.scaled(*scales) for piece in _pieces(found))
    return Scan(page, pieces, as_preview(image) if keep_image else None, by_ocr=True)


@cache
def _engine() -> Any:
    if not is_installed():
        raise UserError(
            "it has no text, and OCR is not installed; in a clone, run pip install '.[ocr]'"
        )
    # ONNX Runtime would otherwise report to its makers. It reads this as it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    settings: dict[str, Any] = {
        "Global.log_level": "critical",
        "Global.max_side_len": _LONGEST_SIDE,
    }
    # ONNX Runtime has a pool of its own, which would take every core.
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        settings["EngineConfig.onnxruntime.intra_op_num_threads"] = int(threads)
    return RapidOCR(params=settings)


def _read(image: Image.Image) -> Any:
    """None if there is no text. Lines are not flipped one by one: the page is turned instead."""
    found = _engine()(image, use_det=True, use_cls=False, return_word_box=True, text_score=0.0)
    return found if getattr(found, "txts", None) else None


def _turns_for(image: Image.Image, found: Any) -> int:
    """The lines' shapes leave two ways up. The one in which a few of them read best wins."""
    if found is None:
        return 0
    boxes = np.array([box_around(line.ravel()) for line in found.boxes])
    sizes = boxes[:, 2:] - boxes[:, :2]  # [lines, width and height]
    axis = int(sizes[:, 1].sum() > sizes[:, 0].sum())
    if axis == 0 and np.average(found.scores, weights=sizes[:, 0]) >= _UPRIGHT_SCORE:
        return 0
    longest = [image.crop(tuple(box)) for box in boxes[np.argsort(-sizes[:, axis])[:_LINES_TO_TRY]]]

    def legibility(turns: int) -> float:
        lines = (line.rotate(90 * turns, expand=True) for line in longest)
        read = [
            _engine()(one, use_det=False, use_cls=False, return_word_box=False) for one in lines
        ]
        return float(sum(len(one.txts[0]) * one.scores[0] ** 4 for one in read if one.txts))

    return max((axis, axis + 2), key=legibility)


def _pieces(found: Any) -> Iterator[Piece]:
    if found is None:
        return
    lines = zip_longest(found.txts, found.scores, found.boxes, found.word_results)
    for text, score, corners, words in lines:
        if score < _LEAST_SCORE:
            continue
        # The engine also splits at some characters that are not spaces.
        if [word[0] for word in words or ()] == text.split():
            yield from (
                Piece(word, box_around(np.ravel(box).tolist())) for word, _, box in words or ()
            )
        else:
            yield Piece(text, box_around(corners.ravel()), is_line=True)
