"""Results that a service writes as several numbered files, which are one document together."""

import os
import re
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_FILE_BYTES
from doctta_platform.readers.formats.shapes import first_record, member, unwrapped
from doctta_platform.readers.source import Source

# Textract writes JOB/1, JOB/2 and so on; Document AI writes NAME-0.json, NAME-1.json.
_TEXTRACT_PART = re.compile(r"(?P<before>)(?P<number>[1-9]\d{0,5})(?P<after>(\.json)?)")
_SHARD = re.compile(r"(?P<before>.*-)(?P<number>0|[1-9]\d{0,5})(?P<after>\.json)")
# Vision writes NAMEoutput-1-to-20.json, NAMEoutput-21-to-23.json.
_PAGE_RANGE = re.compile(r"(?P<name>.*)output-(?P<first>[1-9]\d{0,5})-to-(?P<last>\d{1,6})\.json")
_MOST_PAGES_A_PART = 100


def first_part_of(file: Path) -> Path | None:
    """None unless it goes on from a file beside it."""
    if ranged := _PAGE_RANGE.fullmatch(file.name):
        head = _from_page(file, ranged, 1)
        return head if head and file in _later_ranges(head) else None
    for pattern, start, goes_on in ((_TEXTRACT_PART, 1, _goes_on), (_SHARD, 0, _is_later_shard)):
        if (named := pattern.fullmatch(file.name)) and int(named["number"]) > start:
            first = _numbered(file, named, start)
            try:
                is_later = first.is_file() and goes_on(Source(file))
                return first if is_later and (start == 0 or _has_a_page(Source(first))) else None
            except UserError:
                return None  # It is named as a bad file when its turn comes.
    return None


def with_later_parts(source: Source) -> Iterator[Source]:
    yield source
    size = len(source.content)
    for file in _later_parts(source.file):
        part = Source(file, source.options)
        if (size := size + len(part.content)) > 5 * MAX_FILE_BYTES:
            raise UserError(f"{source.file}: its parts are over {MAX_FILE_BYTES // 200_000:,} MB")
        source.parts.append(file)
        yield part


def name_of_whole(source: Source) -> str:
    """Of a document whose parts have been read."""
    if not source.parts:
        return source.file.stem
    folder = source.file.absolute().parent.name
    if ranged := _PAGE_RANGE.fullmatch(source.file.name):
        return ranged["name"].rstrip("-_.") or folder or "document"
    shard = _SHARD.fullmatch(source.file.name)
    return (shard["before"][:-1] if shard else folder) or "document"


def _later_parts(first: Path) -> Iterator[Path]:
    if ranged := _PAGE_RANGE.fullmatch(first.name):
        yield from _later_ranges(first) if ranged["first"] == "1" else ()
    elif named := _TEXTRACT_PART.fullmatch(first.name) or _SHARD.fullmatch(first.name):
        files = (_numbered(first, named, n) for n in count(int(named["number"]) + 1))
        yield from takewhile(lambda one: first_part_of(one) == first, files)


def _later_ranges(file: Path) -> Iterator[Path]:
    while (ranged := _PAGE_RANGE.fullmatch(file.name)) and (
        later := _from_page(file, ranged, int(ranged["last"]) + 1)
    ):
        yield (file := later)


def _from_page(file: Path, ranged: re.Match[str], page: int) -> Path | None:
    """Names are tried, since listing a large folder for each of its files would take longer."""
    ends = range(page, page + _MOST_PAGES_A_PART)
    names = (f"{ranged['name']}output-{page}-to-{last}.json" for last in ends)
    return next(filter(os.path.isfile, map(file.with_name, names)), None)


def _numbered(file: Path, named: re.Match[str], number: int) -> Path:
    return file.with_name(f"{named['before']}{number}{named['after']}")


def _goes_on(source: Source) -> bool:
    """Only the first part of a job's result has the block of its first page."""
    record = first_record(source)
    blocks = member(record, "blocks")
    if not isinstance(blocks, list) or member(record, "jobstatus", "documentmetadata") is None:
        return False
    pages = [member(one, "page") or 1 for one in blocks if member(one, "blocktype") == "PAGE"]
    return 1 not in pages and all(member(one, "page") for one in blocks[:1])


def _has_a_page(source: Source) -> bool:
    """Without those blocks, which some tools drop, any whole result looks like a later part."""
    return '"PAGE"' in source.text


def _is_later_shard(source: Source) -> bool:
    shard = member(unwrapped(first_record(source), "document"), "shardinfo")
    return str(member(shard, "shardindex") or 0) != "0"
