"""A word or a line as a file has it, and the quarter turns that stand a page upright."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import BOX_SCALE, Box

_WORD = re.compile(r"\S+")


@dataclass(frozen=True)
class Piece:
    text: str
    box: Box
    turns: int = 0
    """Anticlockwise quarter turns after which it reads from left to right."""
    is_line: bool = False
    """It may hold several words, which then share its box by their characters."""
    tag: str = ""
    """A label's name, which makes the piece one entity, or a tag such as I-DATE."""

    @classmethod
    def within(
        cls, text: str, points: Sequence[float], is_line: bool = False, tag: str = ""
    ) -> "Piece":
        """Four corners are taken to run clockwise from the text's own top left."""
        if len(points) == 4:
            return cls(text, (points[0], points[1], points[2], points[3]), 0, is_line, tag)
        angle = math.atan2(points[3] - points[1], points[2] - points[0]) if len(points) == 8 else 0
        return cls(text, box_around(points), quarter_turns(math.degrees(angle)), is_line, tag)

    def moved(self, across: float, down: float) -> "Piece":
        left, top, right, bottom = self.box
        return replace(self, box=(left + across, top + down, right + across, bottom + down))

    def scaled(self, across: float, down: float) -> "Piece":
        left, top, right, bottom = self.box
        return replace(self, box=(left * across, top * down, right * across, bottom * down))

    def words(self, box: Box) -> Iterator[tuple[str, Box]]:
        """`box` is the piece's own, on the upright page."""
        if not self.is_line:
            yield self.text, box
            return
        text, (left, top, right, bottom) = self.text.strip(), box
        if _reads_leftwards(text):
            left, right = right, left
        for word in _WORD.finditer(text):
            start, end = sorted(left + (right - left) * (at / len(text)) for at in word.span())
            yield word[0], (max(start, box[0]), top, min(end, box[2]), bottom)


def quarter_turns(clockwise_degrees: float) -> int:
    """What undoes a tilt."""
    return round(clockwise_degrees / 90) % 4 if math.isfinite(clockwise_degrees) else 0


def turns_of(pieces: Iterable[Piece]) -> int:
    """Most of a page's characters decide, so that a note up the margin turns nothing."""
    votes = Counter({0: 0})
    for piece in pieces:
        votes[piece.turns] += len(piece.text)
    return votes.most_common(1)[0][0]


def turned(box: Box, turns: int) -> Box:
    for _ in range(turns):
        box = (box[1], BOX_SCALE - box[2], box[3], BOX_SCALE - box[0])
    return box


def _reads_leftwards(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((one for one in directions if one in ("L", "R", "AL")), "L") != "L"
