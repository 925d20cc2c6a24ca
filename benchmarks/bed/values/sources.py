"""Trains each source model as a user would, from page files and a CSV, into the user's cache.

python -m bed.values.sources [SOURCE...]
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

import vrdu
from bed.values.records import Record
from bed.values.shifts import SOURCES, Source
from doctta_platform import Workspace

CACHE = user_cache_path("doctta-platform") / "bed"
STORE = CACHE / "store"


def write_pages(records: Iterable[Record], folder: Path) -> None:
    for record in records:
        vrdu.write_pages(folder / f"{record.id}.tsv", record.pages)


def write_source(source: Source, folder: Path) -> dict[str, str]:
    """Its pages and their CSV. Gives the types of the columns that are not text."""
    write_pages(source.records(), folder)
    rows = [{"file": f"{one.id}.tsv"} | one.values for one in source.records()]
    filled = {column for row in rows for column in row if row[column]}
    rows = [{column: row[column] for column in row if column in filled} for row in rows]
    vrdu.write_values(folder / "values.csv", rows)
    return {column: kind for column, kind in source.types.items() if column in filled}


def train(name: str) -> None:
    source, workspace = SOURCES[name], Workspace(STORE, "default")
    with tempfile.TemporaryDirectory() as folder:
        types = write_source(source, Path(folder))
        workspace.add_data(name, folder, fields=types, locale=source.locale)
    print(workspace.train(name, preset="laptop"), flush=True)


if __name__ == "__main__":
    for one in sys.argv[1:] or SOURCES:
        train(one)
