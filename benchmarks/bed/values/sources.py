"""Trains each source model as a user would, from page files and a CSV, into the user's cache.

python -m bed.values.sources [SOURCE...]
"""

import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

import vrdu
from bed.values.shifts import SOURCES
from doctta_platform import Workspace

CACHE = user_cache_path("doctta-platform") / "bed"
STORE = CACHE / "store"


def train(name: str) -> None:
    source, workspace = SOURCES[name], Workspace(STORE, "default")
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for record in source.records():
            vrdu.write_pages(Path(folder, f"{record.id}.tsv"), record.pages)
            rows.append({"file": f"{record.id}.tsv"} | record.values)
        filled = {column for row in rows for column in row if row[column]}
        rows = [{column: row[column] for column in filled & row.keys()} for row in rows]
        vrdu.write_values(Path(folder, "values.csv"), rows)
        types = {column: kind for column, kind in source.types.items() if column in filled}
        workspace.add_data(name, folder, fields=types, locale=source.locale)
    print(workspace.train(name, preset="laptop"), flush=True)


if __name__ == "__main__":
    for one in sys.argv[1:] or SOURCES:
        train(one)
