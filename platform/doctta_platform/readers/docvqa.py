"""DocVQA: a JSON file of questions for each split, and a JSON file of OCR results for each page."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pydantic import RootModel

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Document, Question
from doctta_platform.readers.files import LongText, Record, checked, read_json
from doctta_platform.readers.formats import azure
from doctta_platform.readers.source import ReadOptions, Source


class _Question(Record):
    question_id: str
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
    questions = checked(_Questions, read_json(file), file).data
    return [
        Asked(PureWindowsPath(one.image).stem, Question(one.question_id, one.question), one.answers)
        for one in questions
    ]


def read_page_texts(file: Path) -> dict[str, str]:
    return checked(RootModel[dict[str, LongText]], read_json(file), file).root


def read_ocr(file: Path, repairs: BoxRepairs) -> Document:
    """As the pages lie, which is also how their images do."""
    source = Source(file, ReadOptions(upright=False), repairs=repairs)
    (labelled,) = azure.read(source)
    return labelled.document
