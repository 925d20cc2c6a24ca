"""A user's file as bytes, text or checked JSON, within the limits that all formats share."""

import io
import json
from collections.abc import Sized
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.validation import describe_mistake

MAX_FILE_BYTES = 20_000_000
MAX_WORDS = 50_000
MAX_WORD_CHARACTERS = 10_000


class Record(BaseModel):
    # Counting a string's characters is also what makes pydantic refuse a broken one.
    model_config = ConfigDict(coerce_numbers_to_str=True, str_max_length=MAX_WORD_CHARACTERS)


Text = Annotated[str, Field(max_length=MAX_WORD_CHARACTERS)]
M = TypeVar("M", bound=BaseModel)


def read_bytes(file: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    if len(content) > limit:
        raise UserError(f"{file}: larger than the limit of {limit // 10**6} MB")
    return content


def read_text(file: Path, errors: str = "strict") -> str:
    """Any line ending counts as one character."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(file)), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        raise UserError(
            f"{file}: byte {error.start} is not UTF-8; save the file as UTF-8"
        ) from None


def read_json(file: Path, limit: int = MAX_FILE_BYTES, **options: Any) -> Any:
    try:
        return json.loads(read_bytes(file, limit), **options)
    except RecursionError:
        raise UserError(f"{file}: nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{file}: not valid JSON: {error}") from None


def checked(model: type[M], parsed: Any, file: Path) -> M:
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        raise UserError(f"{file}: {describe_mistake(error)}") from None


def refuse_too_many(words: Sized, file: Path) -> None:
    if len(words) > MAX_WORDS:
        raise UserError(f"{file}: {len(words):,} words is over the limit of {MAX_WORDS:,} a page")
