"""ALTO XML, versions 1 to 4, in any of its units."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from doctta_platform.documents.document import Box, LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known, page_number
from doctta_platform.readers.formats.shapes import numbers, xml_root
from doctta_platform.readers.images import page_around
from doctta_platform.readers.pieces import Piece, quarter_turns
from doctta_platform.readers.source import Source

_POSITION = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_UNITS_AN_INCH = {"mm10": 254, "inch1200": 1200}


def recognises(source: Source) -> bool:
    return xml_root(source) == "alto"


def read(source: Source) -> Iterator[LabelledDocument]:
    builder = DocumentBuilder.for_file(source)
    unit = (source.xml.findtext("Description/MeasurementUnit") or "").strip().lower()
    pages = source.xml.findall("Layout/Page")
    builder.expect_pages([page_number(page.get("PHYSICAL_IMG_NR"), first=1) for page in pages])
    for number, page in enumerate(pages, start=1):
        where = f"{source.file}: page {number}"
        size = page_if_known(*numbers((page.get(side) or "0" for side in _POSITION[2:]), where))
        pieces = [piece for block in page.iter("TextBlock") for piece in _pieces(block, where)]
        if size is None and unit in _UNITS_AN_INCH:
            size = builder.size_in(_UNITS_AN_INCH[unit]) or page_around([p.box for p in pieces])
        builder.add_page(size, pieces)
    yield builder.finish()


def _pieces(block: Element, where: str) -> Iterator[Piece]:
    (anticlockwise,) = numbers([block.get("ROTATION") or "0"], where)
    turns = quarter_turns(-anticlockwise)
    for line in block.iterfind("TextLine"):
        strings = [(one.get("CONTENT", ""), _box(one, where)) for one in line.iterfind("String")]
        if not all(box for _, box in strings):
            strings = [(" ".join(text for text, _ in strings), _box(line, where))]
        for text, box in strings:
            if box is None:
                raise UserError(f"{where}: {text[:40]!r} lacks one of {', '.join(_POSITION)}")
            # Tools for handwriting put a whole line in one String.
            yield Piece(text, box, turns, is_line=True)


def _box(element: Element, where: str) -> Box | None:
    if not all(map(element.get, _POSITION)):
        return None
    left, top, width, height = numbers((element.attrib[name] for name in _POSITION), where)
    return left, top, left + width, top + height
