"""FUNSD's annotation format: a JSON object whose `form` lists entities, each with its words."""

import json
from pathlib import Path
from typing import Annotated, Any

from PIL import Image, UnidentifiedImageError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from doctta_platform.documents.boxes import MAX_COORDINATE, BoxRepairs, normalise_box
from doctta_platform.documents.document import Document, LabelledDocument, Page
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.errors import UserError
from doctta_platform.specs.validation import describe_mistake

MAX_FILE_BYTES = 20_000_000
MAX_WORDS = 50_000
MAX_WORD_CHARACTERS = 10_000

_Side = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]


class _Word(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field(max_length=MAX_WORD_CHARACTERS)
    box: tuple[float, float, float, float]


class _Entity(BaseModel):
    # The entity's own box and text are left unread: they would give its extent away.
    words: list[_Word]
    label: str | None = None


class _Form(BaseModel):
    form: list[_Entity]
    width: _Side | None = None
    height: _Side | None = None


def read_funsd(file: Path, repairs: BoxRepairs) -> LabelledDocument:
    """Read one page, keeping every word in the file's order. Without labels, every tag is O."""
    form = _parse(file)
    words = [word for entity in form.form for word in entity.words]
    if len(words) > MAX_WORDS:
        raise UserError(f"{file}: {len(words):,} words is over the limit of {MAX_WORDS:,} a page")
    page = _page_size(file, form, words)
    boxes = tuple(
        normalise_box(word.box, page, f"{file}: word {index} ({word.text[:40]!r})", repairs)
        for index, word in enumerate(words)
    )
    texts = tuple(word.text for word in words)
    document = Document(file.stem, texts, boxes, (0,) * len(words), (page,))

    entities, start = [], 0
    for entity in form.form:
        label = (entity.label or "").strip().lower()
        if label not in ("", "other"):
            entities.append(Entity(label, tuple(range(start, start + len(entity.words)))))
        start += len(entity.words)
    return LabelledDocument(document, tuple(tags_in_order(entities, range(len(words)))))


def _parse(file: Path) -> _Form:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{file}: larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    try:
        parsed: Any = json.loads(content)
    except RecursionError:
        raise UserError(f"{file}: nested too deeply to be a FUNSD page") from None
    except ValueError as error:
        raise UserError(f"{file}: not valid JSON: {error}") from None
    if not isinstance(parsed, dict) or "form" not in parsed:
        raise UserError(f'{file}: not a FUNSD page, which is an object with a "form" list')
    try:
        return _Form.model_validate(parsed)
    except ValidationError as error:
        raise UserError(f"{file}: {describe_mistake(error)}") from None


def _page_size(file: Path, form: _Form, words: list[_Word]) -> Page:
    """The format has no size: take it from the file if added, the page's image, or the words."""
    if form.width and form.height:
        return Page(form.width, form.height)
    for folder in (file.parent, file.absolute().parent.parent / "images"):
        image_file = folder / f"{file.stem}.png"
        if image_file.is_file():
            try:
                with Image.open(image_file) as image:
                    return Page(*map(float, image.size))
            except (UnidentifiedImageError, OSError, Image.DecompressionBombError) as error:
                raise UserError(f"{image_file}: cannot read the page's size: {error}") from None

    def reach(axis: int) -> float:
        values = (value for word in words for value in word.box[axis::2])
        return max((value for value in values if 1 < value <= MAX_COORDINATE), default=1.0)

    return Page(reach(0), reach(1))
