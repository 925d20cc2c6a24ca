"""FUNSD's JSON, with the page's image where it has one."""

from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import with_own_picture
from doctta_platform.readers.formats.shapes import first_record
from doctta_platform.readers.funsd import parse_funsd
from doctta_platform.readers.source import Source


def recognises(source: Source) -> bool:
    return isinstance(record := first_record(source), dict) and "form" in record


def read(source: Source) -> Iterator[LabelledDocument]:
    if not source.records:
        raise UserError(f"{source.file}: has no page")
    for _, record in source.records:
        yield with_own_picture(parse_funsd(record, source.file, source.repairs), source)
