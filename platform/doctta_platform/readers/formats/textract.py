"""AWS Textract: one response, or an asynchronous job's, in a list or in numbered files."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from pydantic import StringConstraints

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder
from doctta_platform.readers.files import Points, Record, checked
from doctta_platform.readers.formats.shapes import first_record, member
from doctta_platform.readers.parts import with_later_parts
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


class _Metadata(Record):
    pages: int = 0


class _Response(_Part):
    document_metadata: _Metadata = _Metadata()
    job_status: str | None = None
    next_token: str | None = None
    expense_documents: tuple[_Part, ...] = ()
    identity_documents: tuple[_Part, ...] = ()


def recognises(source: Source) -> bool:
    record = first_record(source)
    return member(record, "blocks", "documentmetadata", "jobstatus") is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    blocks: list[_Block] = []
    goes_on, expected = False, 0
    for where, record in (one for part in with_later_parts(source) for one in part.records):
        response = checked(_Response, record, where)
        if response.job_status in ("FAILED", "IN_PROGRESS"):
            raise UserError(f"{where}: the Textract job has no result: it is {response.job_status}")
        for part in (response, *response.expense_documents, *response.identity_documents):
            blocks += part.blocks
        goes_on = bool(response.next_token)
        expected = max(expected, response.document_metadata.pages)
    if _is_partial(blocks, expected, goes_on):
        raise UserError(
            f"{source.file}: only a part of a Textract result; put the job's files 1, 2 and so on"
            " in one folder, or follow its NextToken and save all the responses as one JSON list"
        )

    pages: list[list[Piece]] = []
    by_number: dict[int | None, list[Piece]] = {}
    # Some tools keep only the lines.
    unit = "WORD" if any(block.block_type == "WORD" for block in blocks) else "LINE"
    in_lines = _children(blocks, "LINE")
    for number, block in enumerate(blocks):
        if block.id in in_lines and block.block_type != "WORD":
            raise UserError(f"{source.file}: block {number} is in a line, but its type is not WORD")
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


def _is_partial(blocks: list[_Block], pages: int, goes_on: bool) -> bool:
    """The last response has no token, nor have the files of a job. Tools may drop whole types."""
    known, kinds = {block.id for block in blocks}, Counter(block.block_type for block in blocks)
    if goes_on and not known >= _children(blocks, *kinds):
        return True
    if (kinds["PAGE"] or len({block.page for block in blocks})) < pages:
        return True
    words, in_lines = (
        {one.id for one in blocks if one.block_type == "WORD"},
        _children(blocks, "LINE"),
    )
    return bool(words and in_lines and not words <= in_lines <= known)


def _children(blocks: list[_Block], *types: str) -> set[str]:
    related = (one for b in blocks if b.block_type in types for one in b.relationships or ())
    return {child for one in related if one.type == "CHILD" for child in one.ids}
