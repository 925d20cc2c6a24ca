"""PDFs and images."""

import re
from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.readers.builder import DocumentBuilder
from doctta_platform.readers.source import Source, is_a_pdf

_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]|RIFF....WEBP"
    rb"|\x00...ftyp(hei[cmsx]|hev[cmsx]|m[is]f1|avi[fs])",
    re.DOTALL,
)


def recognises(source: Source) -> bool:
    return is_a_scan(source.content)


def is_a_scan(content: bytes) -> bool:
    return is_a_pdf(content) or bool(_IMAGE.match(content))


def read(source: Source) -> Iterator[LabelledDocument]:
    builder = DocumentBuilder(source, source.file.stem, str(source.file), picture=None)
    for scan in source.scans(source.file, words=True):
        builder.add_scan(scan)
    yield builder.finish()
