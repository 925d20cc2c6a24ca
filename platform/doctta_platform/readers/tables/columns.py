"""Which columns a user leaves out or renames."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from doctta_platform.errors import UserError
from doctta_platform.specs.names import as_text

_LONGEST_NAME = 200


@dataclass(frozen=True)
class ColumnChoices:
    """Both go by the names in the file, whatever their letter case and spacing."""

    ignore: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for old, new in self.rename.items():
            if not (old.strip() and 0 < len(new.strip()) <= _LONGEST_NAME):
                raise UserError(
                    f"--rename {old}: write COLUMN=NAME, with a name of up to {_LONGEST_NAME}"
                    " characters"
                )
            if _folded(old) in self._ignored:
                raise UserError(f"--rename {old}: that column is also given to --ignore")

    def ignores(self, heading: str) -> bool:
        return _folded(heading) in self._ignored

    def renamed(self, heading: str) -> str | None:
        return self._new_names.get(_folded(heading))

    def check_against(self, headings: Collection[str]) -> None:
        """A misspelt name would otherwise leave its column as it was, without a word."""
        present = set(map(_folded, headings))
        there = f"the columns are {', '.join(headings)}" if headings else "no table was read"
        for option, names in (("--ignore", self.ignore), ("--rename", self.rename)):
            for name in names:
                if _folded(name) not in present:
                    raise UserError(f"{option} {name}: no such column; {there}")

    @cached_property
    def _ignored(self) -> set[str]:
        return set(map(_folded, self.ignore))

    @cached_property
    def _new_names(self) -> dict[str, str]:
        return {_folded(old): one_line(as_text(new)) for old, new in self.rename.items()}


def one_line(heading: str) -> str:
    return " ".join(heading.split())


def _folded(heading: str) -> str:
    return one_line(unicodedata.normalize("NFC", heading)).casefold()
