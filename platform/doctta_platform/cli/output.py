"""Results on stdout. Whatever came from a user's file is printed as text, never as markup."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=asdict, allow_nan=False))


def print_json_list(items: Iterable[Any]) -> None:
    """One item a line, written as each arrives."""
    opening = "["
    for item in items:
        print(opening, json.dumps(item, default=asdict, allow_nan=False), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(name.replace(" ", "\n"), overflow="fold") for name in header)
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def printable(text: str) -> str:
    """One line, with control characters spelt out so that they cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
