"""Rows of a Hugging Face dataset, as JSON, JSON lines or Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from doctta_platform.documents.document import BOX_SCALE, LabelledDocument, Question
from doctta_platform.documents.spool import held
from doctta_platform.documents.tags import OUTSIDE, as_bio, well_formed
from doctta_platform.documents.text import annotated, sentences_document
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known, refuse_too_long
from doctta_platform.readers.files import LongText, Points, Record, Side, checked
from doctta_platform.readers.formats.huggingface_files import TAG_COLUMNS, rows_and_tag_names
from doctta_platform.readers.formats.plain_text import bounded_text, with_spans
from doctta_platform.readers.formats.shapes import first_record, member
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

_IGNORED_TAG = "-100"
# Boxes that were scaled to 1000 often overhang a little.
_LARGEST_SCALED = 1024
_LARGEST_SMALL_PAGE = 1500


class _Answers(Record):
    text: tuple[str, ...] = ()


class _Image(BaseModel):
    content: bytes | None = Field(default=None, alias="bytes")
    path: str | None = None


class _Span(Record):
    start: int = Field(validation_alias=AliasChoices("start", "start_offset"))
    end: int = Field(validation_alias=AliasChoices("end", "end_offset"))
    label: str


class _Row(Record):
    id: str | None = None
    words: list[str] | None = Field(default=None, validation_alias=AliasChoices("tokens", "words"))
    text: LongText | None = Field(default=None, validation_alias=AliasChoices("context", "text"))
    boxes: list[Points] | None = Field(
        default=None, validation_alias=AliasChoices("bboxes", "boxes", "bbox")
    )
    tags: list[str] | None = Field(default=None, validation_alias=AliasChoices(*TAG_COLUMNS))
    width: Side | None = None
    height: Side | None = None
    image: _Image | LongText | None = Field(
        default=None, validation_alias=AliasChoices("image", "image_path", "file_name")
    )
    spans: list[tuple[int, int, str] | _Span] | None = None
    question: str | None = None
    answers: _Answers | tuple[str, ...] | None = None


def recognises(source: Source) -> bool:
    record = first_record(source)
    words, text = member(record, "tokens", "words"), member(record, "context", "text")
    return isinstance(words, list) or isinstance(text, str)


def read(source: Source) -> Iterator[LabelledDocument]:
    records, own_names = rows_and_tag_names(source)
    names = source.options.labels or own_names
    rows = held((where, _row_of(record, where)) for where, record in records)
    units = _units_of((row for _, row in rows), source)
    for number, (where, row) in enumerate(rows, start=1):
        for column, values in (("boxes", row.boxes), ("tags", row.tags)):
            if values is not None and len(values) != len(row.words or ()):
                raise UserError(
                    f"{where}: {len(row.words or ())} words, but {len(values)} {column}"
                )
        tags = None if row.tags is None else [_named(tag, names, source, where) for tag in row.tags]
        name = row.id or (source.file.stem if len(rows) == 1 else f"{source.file.stem}-{number}")
        if row.boxes is None:
            yield _with_question(_text(row, tags, name, where), row)
        else:
            yield _with_question(_page(row, tags, name, units, source, where), row)


def _row_of(record: Any, where: str) -> _Row:
    if isinstance(record, dict):
        record = {key.strip().lower(): value for key, value in record.items()}
        if isinstance(record.get("text"), str) and not record.keys() & {"tokens", "words"}:
            # Beside a text, these are spans as doccano writes them, or else a class of no use here.
            given = [record.pop(key, None) for key in ("label", "entities", *TAG_COLUMNS)]
            record["spans"] = next((one for one in given if _are_spans(one)), record.get("spans"))
    return checked(_Row, record, where)


def _are_spans(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, list | dict) for one in value)


def _units_of(rows: Iterable[_Row], source: Source) -> float | None:
    """What the boxes run to along a side, for the whole file. None for the page's own size."""
    reach = longest = 0.0
    for row in rows:
        reach = max([reach, *map(max, row.boxes or ())])
        if row.width and row.height:
            longest = max(longest, row.width, row.height)
    if source.options.box_units:
        return None if source.options.box_units == "page" else BOX_SCALE
    if reach <= 1:
        return 1
    if reach > _LARGEST_SCALED or 0 < longest <= _LARGEST_SMALL_PAGE:
        return None
    if longest:
        source.notes.append(
            "its boxes end at 1000 on larger pages, so are taken as scaled; see --box-units"
        )
    return BOX_SCALE


def _text(row: _Row, tags: list[str] | None, name: str, where: str) -> LabelledDocument:
    if row.words is None:
        if row.text is None:
            raise UserError(f"{where}: has no tokens, words or text")
        document = bounded_text(name, row.text, where)
        if row.spans is None:
            return LabelledDocument.without_labels(document)
        spans = (
            one if isinstance(one, tuple) else (one.start, one.end, one.label) for one in row.spans
        )
        return with_spans(document, spans, where)
    refuse_too_long(len(row.words), where)
    document = sentences_document(name, [row.words])
    if tags is None:
        return LabelledDocument.without_labels(document)
    return annotated(document, well_formed(tags))


def _page(
    row: _Row, tags: list[str] | None, name: str, units: float | None, source: Source, where: str
) -> LabelledDocument:
    bio = map(as_bio, tags or [OUTSIDE] * len(row.words or ()))
    columns = zip(row.words or (), row.boxes or (), bio, strict=True)
    pieces = [Piece.within(word, box, tag=tag) for word, box, tag in columns]
    image = row.image if isinstance(row.image, _Image) else _Image(path=row.image)
    if image.path and not row.id:
        name = PureWindowsPath(image.path).stem[:200]
    stated = page_if_known(row.width, row.height)
    scan = next(source.scans(image.content)) if image.content else None
    builder = DocumentBuilder.for_image(source, image.path or "", name, where)
    builder.add_page(
        stated or (scan.page if scan else None), pieces, units, scan.image if scan else None
    )
    return builder.finish(labelled=tags is not None)


def _with_question(labelled: LabelledDocument, row: _Row) -> LabelledDocument:
    if not row.question:
        return labelled
    answers = row.answers.text if isinstance(row.answers, _Answers) else row.answers or ()
    document = replace(labelled.document, questions=(Question("0", row.question),))
    return replace(labelled, document=document, answers=(answers,))


def _named(tag: str, names: Sequence[str], source: Source, where: str) -> str:
    # A table with an empty cell in a column of numbers writes 3 as 3.0.
    number = tag.removesuffix(".0")
    if number in (_IGNORED_TAG, "-1"):
        return OUTSIDE
    if not (number.isascii() and number.isdecimal() and len(number) < 10):
        return tag
    if not names:
        if not any("--labels" in note for note in source.notes):
            source.notes.append(
                "its tags are numbers without names, so 0 is taken as outside and each other number"
                " as a label, LABEL_1 and so on; name them with --labels O,B-DATE,I-DATE"
            )
        return f"LABEL_{int(number)}" if int(number) else OUTSIDE
    if int(number) >= len(names):
        raise UserError(f"{where}: the tag {number} has no name; there are {len(names)}, from 0")
    return names[int(number)]
