"""The words of a picture, whichever way up it is, in the order in which a person reads them."""

import hashlib
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Page
from doctta_platform.documents.layout_order import layout_order
from doctta_platform.errors import UserError
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.scans.ocr import networks
from doctta_platform.readers.scans.scan import Scan, as_preview, shrunk

PIXELS = 4_000_000
"""A4 at 200 dots an inch."""

# Finding lines takes fewer pixels than reading them.
_FINDING_PIXELS = (700_000, 1_600_000)
_MOST_ENLARGING = 1.6
_LONGEST_SIDE = 8000
_LEAST_SCORE, _LEAST_SCORE_IN_A_PART = 0.5, 0.8
_UPRIGHT_SCORE = 0.95
_LINES_TO_TRY = 5
_PARTS_TO_KEEP = 64

_parts_read: dict[bytes, list[Piece]] = {}


def recognise(image: Image.Image, page: Page, keep_image: bool) -> Scan:
    """The words of a page that may lie on its side or its head, in the units of `page`."""
    if not networks.is_installed():
        raise UserError(f"it has no text, and {networks.MISSING}")
    image = shrunk(image, PIXELS)
    pieces, turns = _read(image, _finding_scale(image.width * image.height), _LEAST_SCORE)
    image = image.rotate(90 * turns, expand=True)
    page = Page(page.height, page.width) if turns % 2 else page
    scales = (page.width / image.width, page.height / image.height)
    scaled = tuple(piece.scaled(*scales) for piece in pieces)
    return Scan(page, scaled, as_preview(image) if keep_image else None, by_ocr=True)


def read_part(image: Image.Image, page_pixels: int) -> list[Piece]:
    """The words of a part of a page, as it lies. It may be a logo or a photograph, without any."""
    if not (image.width and image.height) or np.ptp(np.asarray(image.convert("L"))) < 16:
        return []
    # A letterhead comes again on each page, and in each of its sender's files.
    key = hashlib.sha256(f"{image.size}{page_pixels}".encode() + image.tobytes()).digest()
    if key not in _parts_read:
        pieces, turns = _read(image, _finding_scale(page_pixels), _LEAST_SCORE_IN_A_PART)
        if len(_parts_read) >= _PARTS_TO_KEEP:
            _parts_read.clear()
        # An emblem often passes for a lone character.
        is_text = any(len(piece.text) > 1 for piece in pieces)
        _parts_read[key] = [_turned_back(one, turns, image) for one in pieces if is_text]
    return _parts_read[key]


def _finding_scale(pixels: int) -> float:
    least, most = _FINDING_PIXELS
    return min(math.sqrt(min(max(pixels, least), most) / pixels), _MOST_ENLARGING)


def _read(image: Image.Image, scale: float, least_score: float) -> tuple[list[Piece], int]:
    """The words as they stand after some quarter turns, and those turns."""
    from doctta_platform.readers.scans.ocr.detection import find_lines, sides_of
    from doctta_platform.readers.scans.ocr.recognition import Line, read_line, read_turned

    pixels = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
    scale = min(scale, _LONGEST_SIDE / max(image.size))
    if not (found := find_lines(pixels, scale)):
        return [], 0
    networks.alphabet()  # Loaded before the threads would each load it.
    sides = np.array([sides_of(one) for one in found])  # [lines, width and height]
    axis = int(sides[:, 1].sum() > sides[:, 0].sum())
    longest = [found[n] for n in np.argsort(-sides[:, axis])[:_LINES_TO_TRY]]
    with ThreadPoolExecutor(networks.threads()) as pool:

        def legibility(turns: int) -> float:
            tried = pool.map(partial(read_turned, pixels, turns=turns), longest)
            return sum(line.legibility for line in tried)

        lines: list[Line] = [] if axis else list(pool.map(partial(read_line, pixels), found))
        score = np.average([line.score for line in lines], weights=sides[:, 0]) if lines else 0
        # The lines' shapes leave two ways up. The one in which a few of them read best wins.
        turns = 0 if score >= _UPRIGHT_SCORE else max((axis, axis + 2), key=legibility)
        if turns:
            pixels = np.ascontiguousarray(np.rot90(pixels, turns))
            lines = list(pool.map(partial(read_line, pixels), find_lines(pixels, scale)))
    pieces = [
        Piece(text, box_around(corners.ravel().tolist()))
        for line in reversed(lines)
        if line.score >= least_score
        for text, corners in line.words
    ]
    order = layout_order(np.array([one.box for one in pieces]), [one.text for one in pieces])
    return [pieces[n] for n in order], turns


def _turned_back(piece: Piece, turns: int, image: Image.Image) -> Piece:
    left, top, right, bottom = piece.box
    for done in range(turns, 0, -1):
        height = image.width if done % 2 else image.height
        left, top, right, bottom = height - bottom, left, height - top, right
    return replace(piece, box=(left, top, right, bottom), turns=turns)
