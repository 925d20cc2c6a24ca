"""A large file of JSON lines, which is recognised by its first ones and then read one by one."""

import codecs
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from doctta_platform.readers.files import MAX_FILE_BYTES
from doctta_platform.readers.source import Source, parse_json

_SAMPLE_BYTES = 2**20


class JsonLines(Source):
    """Its `content`, `text` and `records` are only those of the first lines."""

    @classmethod
    def of(cls, source: Source) -> "JsonLines | None":
        """None for a small file, and for one that does not begin with lines of objects."""
        try:
            if source.options.encoding or not (
                _SAMPLE_BYTES < source.file.stat().st_size <= MAX_FILE_BYTES
            ):
                return None
            lines = cls(**vars(source))
            first = lines.content.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].strip()
            return lines if first[:1] + first[-1:] == b"{}" and lines._is_utf8() else None
        except OSError:
            return None

    @cached_property
    def content(self) -> bytes:
        with self.file.open("rb") as stream:
            return stream.read(_SAMPLE_BYTES).rpartition(b"\n")[0]

    def every_record(self) -> Iterator[tuple[str, Any]]:
        with self.file.open(encoding="utf-8-sig") as stream:
            for number, line in enumerate(stream, start=1):
                if line.strip():
                    place = f"{self.file}: line {number}"
                    yield place, parse_json(line.removesuffix("\n"), place)

    def _is_utf8(self) -> bool:
        try:
            with self.file.open(encoding="utf-8") as stream:
                while stream.read(_SAMPLE_BYTES):
                    pass
        except UnicodeDecodeError:
            return False
        return True
