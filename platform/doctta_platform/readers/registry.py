"""Which format a file is in, by its content."""

from collections.abc import Iterator
from typing import Protocol

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.formats import (
    alto,
    azure,
    conll,
    doctr,
    funsd,
    google_docai,
    google_vision,
    hocr,
    huggingface,
    label_studio,
    mail,
    paddleocr,
    page_xml,
    plain_text,
    receipt,
    scanned,
    tesseract_tsv,
    textract,
)
from doctta_platform.readers.formats.huggingface_files import is_parquet
from doctta_platform.readers.formats.shapes import is_json
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Iterator[LabelledDocument]: ...


# The first that recognises a file reads it, so the least particular come last.
FORMATS: dict[str, Format] = {
    "scan": scanned,
    "email": mail,
    "alto": alto,
    "page-xml": page_xml,
    "hocr": hocr,
    "funsd": funsd,
    "doctr": doctr,
    "textract": textract,
    "azure": azure,
    "google-vision": google_vision,
    "google-docai": google_docai,
    "paddleocr": paddleocr,
    "label-studio": label_studio,
    "huggingface": huggingface,
    "tesseract-tsv": tesseract_tsv,
    "sroie": receipt,
    "conll": conll,
    "text": plain_text,
}
_OTHER_NAMES = {
    **dict.fromkeys(("pdf", "image", "png", "jpeg", "jpg", "tiff", "heic"), "scan"),
    "eml": "email",
    **dict.fromkeys(("hf", "jsonl", "parquet"), "huggingface"),
    **dict.fromkeys(("tesseract", "tsv"), "tesseract-tsv"),
    "page": "page-xml",
    "paddle": "paddleocr",
    "txt": "text",
}


def format_named(name: str) -> str:
    spelt = name.strip().lower().replace("_", "-")
    if (known := _OTHER_NAMES.get(spelt, spelt)) not in FORMATS:
        raise UserError(f"there is no format {name[:80]!r}; choose from {', '.join(FORMATS)}")
    return known


def format_of(source: Source) -> str | None:
    """None for text that is in none of our formats."""
    if source.options.format:
        return format_named(source.options.format)
    if scanned.recognises(source):
        return "scan"
    if is_parquet(source):
        return "huggingface"
    if not source.content and source.file.suffix.lower() != ".txt":
        raise UserError(f"{source.file}: the file is empty")
    if source.file.suffix.lower() in SCAN_SUFFIXES:
        raise UserError(f"{source.file}: damaged, or not the PDF or image that its name says")
    if source.content.startswith(b"PK\x03\x04"):
        raise UserError(
            f"{source.file}: an archive or an Office file; unpack it, or save it as a PDF"
        )
    if source.content.startswith(b"\xd0\xcf\x11\xe0") and source.file.suffix.lower() == ".msg":
        raise UserError(
            f"{source.file}: an Outlook email; save it as .eml, or save its attachments"
        )
    if "\x00" in source.opening and not mail.recognises(source):
        raise UserError(
            f"{source.file}: a binary file, but not a PDF, PNG, JPEG, TIFF, WebP, HEIC or Parquet"
        )
    return next((name for name, one in FORMATS.items() if one.recognises(source)), None)


def unknown_format(source: Source) -> UserError:
    kind = "JSON, but in" if is_json(source) else "in"
    return UserError(
        f"{source.file}: {kind} no format that we know; to see what is amiss, name one with"
        f" --format: {', '.join(FORMATS)}"
    )
