"""Results on stdout. Whatever came from a user's file is printed as text, never as markup."""

import json
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from doctta_platform.errors import JobFailedError, UserError

_MOST_STACKED = 3


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=_plain, allow_nan=False))


def print_json_with_list(record: Any, key: str, items: Iterable[Any]) -> None:
    """The record with one more key, whose items are written as they arrive."""
    print(json.dumps(record, default=_plain).removesuffix("}"), f', "{key}": [', sep="")
    for number, item in enumerate(items):
        print("," * bool(number), json.dumps(item, default=_plain), sep="")
    print("]}")


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else vars(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(_stacked(name), overflow="fold") for name in header)
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def _stacked(heading: str) -> str:
    """A word a line keeps a column narrow, but a whole phrase would then be too tall."""
    words = heading.split(" ")
    return "\n".join(words) if len(words) <= _MOST_STACKED else textwrap.fill(heading, 14)


def printable(text: str) -> str:
    """One line, with control characters spelt out so that they cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def confirm(kind: str, name: str) -> None:
    print(f"This cannot be undone. Type the {kind}'s name to go on: ", end="", file=sys.stderr)
    sys.stderr.flush()
    if sys.stdin.readline().strip() != name:
        raise UserError(f"nothing was deleted; type the {kind}'s name, or give --yes")


def fail_if_left_out(problems: Sequence[str], kind: str = "tenant") -> None:
    """After printing what there is of the others."""
    if problems:
        were = f"{kind} was" if len(problems) == 1 else f"{kind}s were"
        raise JobFailedError(f"{len(problems)} {were} left out: {'; '.join(problems[:5])}")
