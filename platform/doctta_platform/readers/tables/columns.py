"""Which columns a user leaves out, renames, or takes for a table of line items."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.specs.names import as_text

_LONGEST_NAME = 200


@dataclass(frozen=True)
class ColumnChoices:
    """All go by the names in the file, whatever their letter case and spacing."""

    ignore: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each one's columns, by their names after renaming."""

    def __post_init__(self) -> None:
        for table, columns in self.tables.items():
            is_a_name = 0 < len(table.strip()) <= _LONGEST_NAME and "." not in table
            if not (is_a_name and 0 < len(set(map(folded, columns))) == len(columns)):
                raise UserError(
                    f"--table {table}: write NAME=COLUMN,COLUMN with each column once, and no dot"
                    " in the name"
                )
        for old, new in self.rename.items():
            if not (old.strip() and 0 < len(new.strip()) <= _LONGEST_NAME):
                raise UserError(
                    f"--rename {old}: write COLUMN=NAME, with a name of up to {_LONGEST_NAME}"
                    " characters"
                )
            if folded(old) in self._ignored:
                raise UserError(f"--rename {old}: that column is also given to --ignore")

    def ignores(self, heading: str) -> bool:
        return folded(heading) in self._ignored

    def renamed(self, heading: str) -> str | None:
        return self._new_names.get(folded(heading))

    def table_columns(self, names: Collection[str], file: Path) -> dict[str, str]:
        """What a file's columns are called in a table. Only a file that has them all holds one."""
        by_folded, found = {folded(name): name for name in names}, dict[str, str]()
        for table, columns in self.tables.items():
            whole = [f"{table}.{one_line(column)}" for column in columns]
            own = [
                by_folded.get(folded(name)) or by_folded.get(folded(column))
                for name, column in zip(whole, columns, strict=True)
            ]
            if all(own):
                found |= dict(zip(filter(None, own), whole, strict=True))
            elif 2 * sum(map(bool, own)) > len(own):
                lacking = ", ".join(c for c, name in zip(columns, own, strict=True) if not name)
                raise UserError(
                    f"{file}: it has most columns of the table {table}, but not {lacking}; add"
                    " them, even if empty, or else --rename or --ignore the others"
                )
        return found

    def check_against(self, headings: Collection[str]) -> None:
        """A misspelt name would otherwise leave its column as it was, without a word."""
        present = set(map(folded, headings))
        there = f"the columns are {', '.join(headings)}" if headings else "no table was read"
        for option, names in (("--ignore", self.ignore), ("--rename", self.rename)):
            for name in names:
                if folded(name) not in present:
                    raise UserError(f"{option} {name}: no such column; {there}")

    @cached_property
    def _ignored(self) -> set[str]:
        return set(map(folded, self.ignore))

    @cached_property
    def _new_names(self) -> dict[str, str]:
        return {folded(old): one_line(as_text(new)) for old, new in self.rename.items()}


def one_line(heading: str) -> str:
    return " ".join(heading.split())


def folded(heading: str) -> str:
    return one_line(unicodedata.normalize("NFKC", heading)).casefold()
