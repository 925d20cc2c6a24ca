"""DocVQA: a JSON file of questions for each split, and a JSON file of OCR results for each page."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import Field, RootModel

from doctta_platform.documents.boxes import MAX_COORDINATE, BoxRepairs, box_around, normalise_box
from doctta_platform.documents.document import Document, Page, Question
from doctta_platform.readers.files import (
    MAX_FILE_BYTES,
    Record,
    checked,
    read_json,
    refuse_too_many,
)

# The training split's 39,463 questions take 13 MB.
_MAX_COLLECTION_BYTES = 200_000_000

_PageText = Annotated[str, Field(max_length=MAX_FILE_BYTES)]
_Side = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]


class _Word(Record):
    text: str
    corners: list[float] = Field(alias="boundingBox", min_length=8, max_length=8)


class _Line(Record):
    words: list[_Word]


class _Page(Record):
    width: _Side
    height: _Side
    lines: tuple[_Line, ...] = ()


class _Ocr(Record):
    pages: list[_Page] = Field(alias="recognitionResults", min_length=1)


class _Question(Record):
    id: str = Field(alias="questionId")
    question: str
    image: str
    answers: tuple[str, ...] = ()


class _Questions(Record):
    data: list[_Question]


@dataclass(frozen=True)
class Asked:
    page: str
    question: Question
    answers: tuple[str, ...]
    """Empty in the test split."""


def read_questions(file: Path) -> list[Asked]:
    questions = checked(_Questions, read_json(file, _MAX_COLLECTION_BYTES), file).data
    return [
        Asked(PureWindowsPath(one.image).stem, Question(one.id, one.question), one.answers)
        for one in questions
    ]


def read_page_texts(file: Path) -> dict[str, str]:
    return checked(
        RootModel[dict[str, _PageText]], read_json(file, _MAX_COLLECTION_BYTES), file
    ).root


def read_ocr(file: Path, repairs: BoxRepairs) -> Document:
    words: list[str] = []
    boxes, word_pages, pages = [], [], []
    for number, result in enumerate(checked(_Ocr, read_json(file), file).pages):
        pages.append(page := Page(result.width, result.height))
        on_page = [word for line in result.lines for word in line.words]
        refuse_too_many(on_page, file)
        for word in on_page:
            place = f"{file}: word {len(words)} ({word.text[:40]!r})"
            boxes.append(normalise_box(box_around(word.corners), page, place, repairs))
            words.append(word.text)
            word_pages.append(number)
    return Document(file.stem, tuple(words), tuple(boxes), tuple(word_pages), tuple(pages))
