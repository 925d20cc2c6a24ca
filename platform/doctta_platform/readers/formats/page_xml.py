"""PAGE XML. Text is taken from the finest level that has it: words, lines or regions."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.formats.shapes import numbers, xml_root
from doctta_platform.readers.pieces import Piece, quarter_turns
from doctta_platform.readers.source import Source


def recognises(source: Source) -> bool:
    return xml_root(source) == "pcgts"


def read(source: Source) -> Iterator[LabelledDocument]:
    builder, where = DocumentBuilder.for_file(source), str(source.file)
    for page in source.xml.iterfind("Page"):
        names = ("imageWidth", "imageHeight", "orientation")
        # The orientation is the clockwise turn that would correct the page.
        width, height, correction = numbers((page.get(name) or "0" for name in names), where)
        order = [
            name for group in page.iterfind("ReadingOrder") for name in _in_order(group, where)
        ]
        rank = {name: number for number, name in enumerate(order)}
        # Transkribus keeps a table's text in cells of its own.
        regions = [one for one in page.iter() if one.tag in ("TextRegion", "TableCell")]
        regions.sort(key=lambda region: rank.get(region.get("id", ""), len(order)))
        turns = quarter_turns(-correction)
        pieces = [piece for region in regions for piece in _region(region, turns, where)]
        builder.add_page(page_if_known(width, height), pieces)
    yield builder.finish()


def _in_order(group: Element, where: str) -> Iterator[str]:
    for child in sorted(group, key=lambda child: _index(child, where)):
        if name := child.get("regionRef"):
            yield name
        yield from _in_order(child, where)


def _region(region: Element, turns: int, where: str) -> Iterator[Piece]:
    parts = []
    for line in region.iterfind("TextLine"):
        parts += [word for word in line.iterfind("Word") if _text(word, where)] or [line]
    parts = [part for part in parts if _text(part, where)]
    if not parts and region.find("TextRegion") is None:
        parts = [region]
    for part in parts:
        rows = _text(part, where).splitlines()
        left, top, right, bottom = box_around(_points(part, where)) if rows else (0, 0, 0, 0)
        for number, row in enumerate(rows):
            upper, lower = (top + (bottom - top) * n / len(rows) for n in (number, number + 1))
            yield Piece(row, (left, upper, right, lower), turns, is_line=part.tag != "Word")


def _text(element: Element, where: str) -> str:
    """Of several readings, the one with the lowest index is the main one."""
    readings = sorted(element.iterfind("TextEquiv"), key=lambda one: _index(one, where))
    if not readings:
        return ""
    return (readings[0].findtext("Unicode") or readings[0].findtext("PlainText") or "").strip()


def _index(element: Element, where: str) -> float:
    return numbers([element.get("index") or "0"], where)[0]


def _points(element: Element, where: str) -> list[float]:
    where = f"{where}: {element.tag} {element.get('id', '')[:40]}"
    written = [
        one
        for c in element.iterfind("Coords")
        for one in c.get("points", "").replace(",", " ").split()
    ]
    # Before 2013, each point was an element.
    written += [point.get(axis, "") for point in element.iterfind("Coords/Point") for axis in "xy"]
    if not written or len(written) % 2:
        raise UserError(f"{where}: its Coords should be points such as 10,20 30,40")
    return numbers(written, where)
