"""The bodies of requests, read only once the guard has let them in."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request

from doctta_platform.documents.boxes import BoxRepairs, normalise_box
from doctta_platform.documents.document import Box, Document, Page
from doctta_platform.documents.text import sentences_document, text_document
from doctta_platform.errors import UserError
from doctta_platform.readers.files import Side, Text
from doctta_platform.readers.images import page_around
from doctta_platform.readers.source import parse_json
from doctta_platform.specs.settings import Settings
from doctta_platform.specs.validation import describe_mistake

MOST_QUESTIONS = 100

M = TypeVar("M", bound=BaseModel)

_EXAMPLE: dict[str, Any] = {
    "words": ["Total:", "450.00"],
    "boxes": [[40, 60, 82, 72], [110, 60, 152, 72]],
    "width": 600,
    "height": 800,
}


class Words(Settings):
    """One page's words and boxes, or plain text."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    words: list[Text] | None = Field(default=None, fail_fast=True)
    boxes: list[Box] | None = Field(default=None, fail_fast=True)
    """Each word's x0, y0, x1, y1, from the top left, in the units of `width` and `height`."""
    width: Side | None = None
    height: Side | None = None
    """Without the two, the page is as large as the boxes reach."""
    text: str | None = None
    questions: list[Text] = Field(default=[], max_length=MOST_QUESTIONS, fail_fast=True)
    id: Text = "document"

    @model_validator(mode="after")
    def _is_one_document(self) -> Self:
        if (self.words is None) == (self.text is None):
            raise ValueError("give words and boxes, or else text")
        if self.boxes is not None and len(self.boxes) != len(self.words or ()):
            raise ValueError(
                f"there are {len(self.words or ())} words, but {len(self.boxes)} boxes"
            )
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        return self

    def document(self) -> Document:
        if self.words is None:
            return text_document(self.id, self.text or "")
        if self.boxes is None:
            return sentences_document(self.id, [self.words])
        page = Page(self.width, self.height) if self.width and self.height else None
        page, repairs = page or page_around(self.boxes), BoxRepairs()
        boxes = [
            normalise_box(box, page, f"boxes[{n}]", repairs) for n, box in enumerate(self.boxes)
        ]
        return Document(self.id, tuple(self.words), tuple(boxes), (0,) * len(boxes), (page,))


def parsed(kind: type[M], content: bytes | str) -> M:
    """It stops at the first mistake: listing a million would hold up every tenant."""
    if isinstance(value := parse_json(content, "the body"), dict):
        _refuse_unknown("key", value, [one.alias or key for key, one in kind.model_fields.items()])
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise UserError(describe_mistake(error)) from None


@asynccontextmanager
async def form_of(request: Request, most_files: int, *known: str) -> AsyncIterator[FormData]:
    async with request.form(max_files=most_files, max_fields=MOST_QUESTIONS) as form:
        _refuse_unknown("part", form, known)
        yield form


def _refuse_unknown(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"unknown {what} {name[:80]!r}; use {', '.join(known)}")


def _filled_in(form: FormData, *names: str) -> list[UploadFile | str]:
    """A browser also sends the parts of a form that were left empty."""
    parts = (part for name in names for part in form.getlist(name))
    return [one for one in parts if (one if isinstance(one, str) else one.filename or one.size)]


def files_in(form: FormData, name: str) -> list[UploadFile]:
    parts = _filled_in(form, name)
    files = [part for part in parts if isinstance(part, UploadFile)]
    if len(files) < len(parts):
        raise UserError(f"{name} should be a file, with its name")
    return files


def texts_in(form: FormData, *names: str) -> list[str]:
    parts = _filled_in(form, *names)
    if not all(isinstance(part, str) for part in parts):
        raise UserError(f"{names[0]} should be text, not a file")
    return list(map(str, parts))


def described(json: type[BaseModel] | None = None, **form: str) -> dict[str, Any]:
    """For OpenAPI. A form's part is `files`, `texts` or `text`."""
    # Without an example, the viewer fills each part with the word "string".
    kinds = {
        "files": {
            "type": "array",
            "items": {"type": "string", "format": "binary"},
            "description": "Add an item for each file.",
            "example": [],
        },
        "texts": {"type": "array", "items": {"type": "string"}, "example": []},
        "text": {"type": "string", "example": ""},
    }
    content = {"application/json": {"schema": json.model_json_schema()}} if json else {}
    if form:
        parts = {name: kinds[kind] for name, kind in form.items()}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": parts}}
    return {"requestBody": {"required": True, "content": content}}
