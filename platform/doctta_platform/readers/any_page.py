"""A file to predict on, in whichever of our formats its suffix and content show."""

from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Document
from doctta_platform.documents.text import text_document
from doctta_platform.readers.anafora import read_source_text
from doctta_platform.readers.docvqa import read_ocr
from doctta_platform.readers.files import read_bytes, read_json
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.readers.images import image_of
from doctta_platform.readers.sroie import looks_like_receipt, read_receipt
from doctta_platform.specs.tasks import Task


def read_document(file: Path, task: Task, needs_boxes: bool, repairs: BoxRepairs) -> Document:
    if file.suffix.lower() != ".json":
        if file.suffix.lower() == ".csv" or looks_like_receipt(read_bytes(file)):
            return read_receipt(file, image_of(file), repairs)
        if not needs_boxes:
            return text_document(file.stem, read_source_text(file), task)
    parsed = read_json(file)
    if isinstance(parsed, dict) and "recognitionResults" in parsed:
        return read_ocr(file, repairs)
    return read_funsd(file, repairs).document
