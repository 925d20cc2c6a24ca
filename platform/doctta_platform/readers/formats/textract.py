"""AWS Textract: one response, or a list of an asynchronous job's responses."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import StringConstraints

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder
from doctta_platform.readers.files import Points, Record, checked
from doctta_platform.readers.formats.shapes import first_record, member
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source


class _Box(Record):
    left: float
    top: float
    width: float
    height: float


class _Geometry(Record):
    bounding_box: _Box | None = None
    polygon: Points | None = None


class _Relationship(Record):
    type: str
    ids: list[str]


class _Block(Record):
    block_type: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]
    id: str | None = None
    text: str | None = None
    page: int | None = None
    geometry: _Geometry | None = None
    relationships: list[_Relationship] | None = None


class _Part(Record):
    blocks: tuple[_Block, ...] = ()


class _Response(_Part):
    job_status: str | None = None
    next_token: str | None = None
    expense_documents: tuple[_Part, ...] = ()
    identity_documents: tuple[_Part, ...] = ()


def recognises(source: Source) -> bool:
    record = first_record(source)
    return member(record, "blocks", "documentmetadata", "jobstatus") is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    blocks: list[_Block] = []
    goes_on = False
    for where, record in source.records:
        response = checked(_Response, record, where)
        if response.job_status in ("FAILED", "IN_PROGRESS"):
            raise UserError(f"{where}: the Textract job has no result: it is {response.job_status}")
        for part in (response, *response.expense_documents, *response.identity_documents):
            blocks += part.blocks
        goes_on = bool(response.next_token)
    if goes_on and _lacks_children(blocks):
        raise UserError(
            f"{source.file}: only a part of a Textract result; follow its NextToken, and save"
            " all the responses as one JSON list"
        )

    pages: list[list[Piece]] = []
    by_number: dict[int | None, list[Piece]] = {}
    # Some tools keep only the lines.
    unit = "WORD" if any(block.block_type == "WORD" for block in blocks) else "LINE"
    for number, block in enumerate(blocks):
        if block.block_type == "PAGE" or (block.block_type == unit and block.page not in by_number):
            pages.append([])
            by_number[block.page] = by_number[None] = pages[-1]
        if block.block_type == unit:
            points = _points(block.geometry, f"{source.file}: block {number}")
            by_number[block.page].append(Piece.within(block.text or "", points, unit == "LINE"))
    builder = DocumentBuilder.for_file(source)
    for pieces in pages:
        builder.add_page(None, pieces, units=1)
    yield builder.finish()


def _points(geometry: _Geometry | None, where: str) -> list[float]:
    if geometry and geometry.polygon:
        return geometry.polygon
    if geometry and (box := geometry.bounding_box):
        return [box.left, box.top, box.left + box.width, box.top + box.height]
    raise UserError(f"{where} has no Geometry")


def _lacks_children(blocks: list[_Block]) -> bool:
    known = {block.id for block in blocks}
    related = (one for block in blocks for one in block.relationships or ())
    return any(not known.issuperset(one.ids) for one in related if one.type == "CHILD")
