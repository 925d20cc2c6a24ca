"""Google Document AI. Its entities are a model's guesses, so they are not taken as labels."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Base64Bytes, Field

from doctta_platform.documents.document import LabelledDocument, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.files import LongText, Record, checked
from doctta_platform.readers.formats.google_vision import Polygon
from doctta_platform.readers.formats.shapes import first_record, member, unwrapped
from doctta_platform.readers.parts import with_later_parts
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

_Index = Annotated[int, Field(ge=0)]
_TURNS = {"PAGE_RIGHT": 1, "2": 1, "PAGE_DOWN": 2, "3": 2, "PAGE_LEFT": 3, "4": 3}


class _Segment(Record):
    start_index: _Index = 0
    end_index: _Index = 0


class _Anchor(Record):
    text_segments: tuple[_Segment, ...] = Field(default=(), max_length=100)


class _Layout(Record):
    text_anchor: _Anchor = _Anchor()
    bounding_poly: Polygon
    orientation: str = ""


class _Token(Record):
    layout: _Layout


class _Dimension(Record):
    width: float = 0
    height: float = 0


class _Image(Record):
    content: Base64Bytes = b""


class _Page(Record):
    page_number: int | None = None
    dimension: _Dimension = _Dimension()
    tokens: tuple[_Token, ...] = ()
    image: _Image = _Image()


class _ShardInfo(Record):
    shard_index: _Index = 0
    shard_count: _Index = 0


class _Document(Record):
    shard_info: _ShardInfo = _ShardInfo()
    text: LongText = ""
    pages: list[_Page]


def recognises(source: Source) -> bool:
    pages = member(unwrapped(first_record(source), "document"), "pages")
    first = pages[0] if isinstance(pages, list) and pages else None
    return member(first, "dimension", "tokens", "layout") is not None


def read(source: Source) -> Iterator[LabelledDocument]:
    shards = [
        (where, checked(_Document, unwrapped(record, "document"), where))
        for part in with_later_parts(source)
        for where, record in part.records
    ]
    shards.sort(key=lambda pair: pair[1].shard_info.shard_index)
    expected = max((shard.shard_info.shard_count for _, shard in shards), default=0)
    if len(shards) < expected:
        raise UserError(
            f"{source.file}: only {len(shards)} of a document's {expected} shards; put them all in"
            " one folder under their own names, NAME-0.json, NAME-1.json and so on"
        )
    builder = DocumentBuilder.for_file(source)
    builder.expect_pages([page.page_number for _, shard in shards for page in shard.pages])
    for where, shard in shards:
        # A shard's offsets count within its own text.
        for page in shard.pages:
            size = page_if_known(page.dimension.width, page.dimension.height)
            pieces = [_piece(token.layout, shard.text, size, where) for token in page.tokens]
            image = None
            if page.image.content and source.options.keep_images:
                image = next(source.scans(page.image.content)).image
            builder.add_page(size, pieces, units=None if size else 1, image=image)
    yield builder.finish()


def _piece(layout: _Layout, text: str, size: Page | None, where: str) -> Piece:
    segments = layout.text_anchor.text_segments
    if any(segment.end_index > len(text) for segment in segments):
        raise UserError(f"{where}: a token lies beyond the end of the document's text")
    word = "".join(text[one.start_index : one.end_index] for one in segments).strip()
    piece = layout.bounding_poly.piece(word, size, where)
    return Piece(word, piece.box, _TURNS.get(layout.orientation, piece.turns))
