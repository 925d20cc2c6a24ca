"""A user's file as bytes, text or checked JSON, within the limits that all formats share."""

import io
import json
import os
from collections.abc import Sized
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic.alias_generators import to_camel, to_pascal

from doctta_platform.documents.boxes import MAX_COORDINATE, MIN_SIDE
from doctta_platform.errors import UserError
from doctta_platform.specs.validation import describe_mistake

MAX_FILE_BYTES = 200_000_000
MAX_PAGES = 2_000
MAX_WORDS = 50_000
"""On one page."""
MAX_DOCUMENT_WORDS = 1_000_000
MAX_WORD_CHARACTERS = 10_000
MAX_PIXELS = 100_000_000
MAX_NESTING = 200
"""Also the limit of pydantic's JSON parser."""


class Record(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True,
        # Counting a string's characters is also what makes pydantic refuse a broken one.
        str_max_length=MAX_WORD_CHARACTERS,
        # A service's SDKs each spell its keys in their own language's way.
        alias_generator=AliasGenerator(
            validation_alias=lambda name: AliasChoices(name, to_camel(name), to_pascal(name))
        ),
    )


def _flattened(points: Any) -> Any:
    if not isinstance(points, list):
        return points
    flat = []
    for point in points:
        if isinstance(point, dict):
            # Protocol buffers leave a zero out.
            point = [point.get(axis, point.get(axis.upper(), 0)) for axis in "xy"]
        flat += point if isinstance(point, list) else [point]
    if len(flat) < 4 or len(flat) % 2:
        raise ValueError("should be two or more points, each an x and a y")
    return flat


Points = Annotated[list[float], BeforeValidator(_flattened)]
"""x, y, x, y and so on, from numbers, pairs or objects."""
Side = Annotated[float, Field(gt=MIN_SIDE, le=MAX_COORDINATE)]
Text = Annotated[str, Field(max_length=MAX_WORD_CHARACTERS)]
LongText = Annotated[str, Field(max_length=MAX_FILE_BYTES)]
M = TypeVar("M", bound=BaseModel)


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES
            # A pipe has no size.
            content = b"" if too_large else stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    if too_large or len(content) > MAX_FILE_BYTES:
        raise UserError(f"{file}: larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    return content


def read_text(file: Path, errors: str = "strict") -> str:
    """Any line ending counts as one character."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(file)), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        raise UserError(
            f"{file}: byte {error.start} is not UTF-8; save the file as UTF-8"
        ) from None


def read_json(file: Path, **options: Any) -> Any:
    try:
        return json.loads(read_bytes(file), **options)
    except RecursionError:
        raise UserError(f"{file}: nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{file}: not valid JSON: {error}") from None


def checked(model: type[M], parsed: Any, file: Path | str) -> M:
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        raise UserError(f"{file}: {describe_mistake(error)}") from None


def refuse_too_many(words: Sized, file: Path | str) -> None:
    if len(words) > MAX_WORDS:
        raise UserError(f"{file}: {len(words):,} words is over the limit of {MAX_WORDS:,} a page")


def refuse_too_many_pages(count: int, file: Path | str, most: int = MAX_PAGES) -> None:
    if count > most:
        raise UserError(f"{file}: more than the limit of {most:,} pages; split the file")
