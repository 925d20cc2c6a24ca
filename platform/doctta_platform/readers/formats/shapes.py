"""What several formats' modules ask of a file."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from doctta_platform.errors import UserError
from doctta_platform.readers.source import Source

_JSON_START = re.compile(r'\{\s*["}]|\[\s*([\[{\]]|null)')
_ROOT = re.compile(r"<(?![?!])(?:[\w.-]+:)?([\w.-]+)")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


def is_json(source: Source) -> bool:
    suffix = source.file.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return True
    if not _JSON_START.match(source.opening):
        return False
    try:
        return source.records is not None
    except UserError:
        if suffix == ".txt":
            return False
        raise


def first_record(source: Source) -> Any:
    records = source.records if is_json(source) else []
    return next((record for _, record in records if record), None)


def member(record: Any, *names: str) -> Any:
    """The value of the first of these keys that the record has, however the key is spelt."""
    if not isinstance(record, dict):
        return None
    values = {key.replace("_", "").lower(): value for key, value in record.items()}
    return next((values[name] for name in names if values.get(name) is not None), None)


def unwrapped(record: Any, *wrappers: str) -> Any:
    """What is inside any of these wrappers, which a service's clients add or strip."""
    while isinstance(inner := member(record, *wrappers), dict):
        record = inner
    return record


def xml_root(source: Source) -> str:
    found = source.opening.startswith("<") and _ROOT.search(_COMMENT.sub("", source.opening))
    return found[1].lower() if found else ""


def numbers(texts: Iterable[str], where: Path | str) -> list[float]:
    values = []
    for text in texts:
        try:
            values.append(float(text))
        except ValueError:
            raise UserError(f"{where}: {text[:40]!r} is not a number") from None
    return values
