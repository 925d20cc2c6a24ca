"""Anafora XML, which labels spans of a text kept elsewhere; and that text, plain or as TimeML."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from doctta_platform.documents.document import Span
from doctta_platform.errors import UserError
from doctta_platform.readers.files import read_bytes, read_text

_PIECE = re.compile(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*")
# The shared task leaves events out of both training and scoring.
_LEFT_OUT = "event"


def read_source_text(file: Path) -> str:
    """TimeML counts as all the text between its tags, as in `anafora.copy_text`."""
    return "".join(_parse(file).itertext()) if file.suffix.lower() == ".tml" else read_text(file)


def read_spans(file: Path, text: str) -> tuple[Span, ...]:
    annotations = _parse(file).find("annotations")
    if annotations is None:
        raise UserError(f"{file}: not Anafora XML, which has <annotations> under its root")
    spans = set()
    for number, entity in enumerate(annotations.findall("entity"), start=1):
        label, written = (entity.findtext(name, "").strip() for name in ("type", "span"))
        matches = [_PIECE.fullmatch(piece) for piece in written.split(";")]
        pieces = tuple((int(match[1]), int(match[2])) for match in matches if match)
        if not label or len(pieces) < len(matches):
            raise UserError(f"{file}: entity {number}: needs a <type>, and a <span> such as 25,27")
        if not all(start <= end <= len(text) for start, end in pieces):
            raise UserError(
                f"{file}: entity {number}: the span {written[:80]} is not within the text's"
                f" {len(text)} characters"
            )
        if label.lower() != _LEFT_OUT:
            spans.add(Span(label, pieces))
    return tuple(sorted(spans))


def _parse(file: Path) -> Element:
    try:
        return fromstring(read_bytes(file))
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(f"{file}: not readable as XML: {error}") from None
