"""FUNSD's annotation format: a JSON object whose `form` lists entities, each with its words."""

from pathlib import Path
from typing import Any

from doctta_platform.documents.boxes import BoxRepairs, normalise_box
from doctta_platform.documents.document import Document, LabelledDocument, Page
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.errors import UserError
from doctta_platform.readers.files import Record, Side, checked, read_json, refuse_too_many
from doctta_platform.readers.images import image_of, page_of


class _Word(Record):
    text: str
    box: tuple[float, float, float, float]


class _Entity(Record):
    # The entity's own box and text are left unread: they would give its extent away.
    words: list[_Word]
    label: str | None = None


class _Form(Record):
    form: list[_Entity]
    width: Side | None = None
    height: Side | None = None


def read_funsd(file: Path, repairs: BoxRepairs) -> LabelledDocument:
    return parse_funsd(read_json(file), file, repairs)


def parse_funsd(parsed: Any, file: Path, repairs: BoxRepairs) -> LabelledDocument:
    """One page, with every word in the file's order. Without labels, every tag is O."""
    if not isinstance(parsed, dict) or "form" not in parsed:
        raise UserError(f'{file}: not a FUNSD page, which is an object with a "form" list')
    form = checked(_Form, parsed, file)
    words = [word for entity in form.form for word in entity.words]
    refuse_too_many(words, file)
    # The format has no size, though people add one.
    if form.width and form.height:
        page = Page(form.width, form.height)
    else:
        page = page_of(image_of(file), [word.box for word in words])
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
