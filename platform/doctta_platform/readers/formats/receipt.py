"""SROIE's and ICDAR's lines: eight coordinates and a text."""

from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.readers.builder import with_own_picture
from doctta_platform.readers.images import image_of
from doctta_platform.readers.receipt_lines import looks_like_receipt
from doctta_platform.readers.source import Source
from doctta_platform.readers.sroie import read_receipt


def recognises(source: Source) -> bool:
    may_be = source.file.suffix.lower() == ".csv" or not source.options.prefer_text
    return may_be and looks_like_receipt(source.content)


def read(source: Source) -> Iterator[LabelledDocument]:
    document = read_receipt(source.file, image_of(source.file), source.repairs)
    yield with_own_picture(LabelledDocument.without_labels(document), source)
