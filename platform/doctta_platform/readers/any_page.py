"""A file to predict on, in whichever of our formats its suffix and content show."""

from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Document
from doctta_platform.documents.text import text_document
from doctta_platform.errors import UserError
from doctta_platform.readers.anafora import read_source_text
from doctta_platform.readers.docvqa import read_ocr
from doctta_platform.readers.files import read_bytes, read_json
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.readers.images import IMAGE_SUFFIXES, image_of
from doctta_platform.readers.receipt_lines import looks_like_receipt
from doctta_platform.readers.sroie import read_receipt
from doctta_platform.specs.tasks import Task


def read_document(file: Path, task: Task, needs_boxes: bool, repairs: BoxRepairs) -> Document:
    suffix = file.suffix.lower()
    if suffix in (*IMAGE_SUFFIXES, ".pdf"):
        raise UserError(f"{file}: we do no OCR; give the file that holds this page's words")
    content = read_bytes(file)
    if suffix != ".json" and not (needs_boxes and b"{" in content[:100]):
        expects_pages = needs_boxes or task == "key-value"
        if suffix == ".csv" or (expects_pages and looks_like_receipt(content)):
            return read_receipt(file, image_of(file), repairs)
        if needs_boxes:
            raise UserError(f"{file}: this model needs words with their boxes, not plain text")
        return text_document(file.stem, read_source_text(file), task)
    parsed = read_json(file)
    if isinstance(parsed, dict) and "recognitionResults" in parsed:
        return read_ocr(file, repairs)
    return read_funsd(file, repairs).document
