"""The ways in which a table's cell may name a file."""

import unicodedata
from collections.abc import Container, Iterable, Iterator
from pathlib import PureWindowsPath

_LONGEST_NAME = 1000


def name_key(name: str) -> str:
    """A file's name or path as people type it, on any system."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name.strip()).casefold())
    return "/".join(path.parts[1:] if path.anchor else path.parts)


def id_key(document: str) -> str:
    """Of exactly that stored document. No `name_key` begins so."""
    return f"/{document}"


def names_for(path: str) -> Iterator[str]:
    """Each key by which a row may mean this file, the most particular first."""
    parts = name_key(path).split("/")
    for start in range(len(parts)):
        name = "/".join(parts[start:])
        yield name
        yield name.removesuffix(PureWindowsPath(name).suffix)
    # A spreadsheet turns 007 into 7.
    yield PureWindowsPath(parts[-1]).stem.lstrip("0") or "0"


class KnownFiles:
    def __init__(self, paths: Iterable[str], stored: Container[tuple[str, str]] = ()) -> None:
        self.stored = stored
        self.by_key = {key: path for path in paths for key in names_for(path)}

    def meant_by(self, cell: str) -> str | None:
        """The key of the file that the cell names: scans/a.pdf may mean a.json."""
        # Nearly all cells name nothing, and this tells so without parsing a path.
        last = cell.casefold().replace("\\", "/").rstrip("/").rpartition("/")[2]
        stem = last.rpartition(".")[0] or last
        if not last or self.by_key.keys().isdisjoint((last, stem, stem.lstrip("0") or "0")):
            return None
        names = names_for(cell) if len(cell) < _LONGEST_NAME else ()
        return next((key for key in names if key in self.by_key), None)
