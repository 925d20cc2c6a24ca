"""Names and paths as users type them."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from doctta_platform.errors import UserError

# Lower case only: on some file systems "Acme" and "acme" would be one folder.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
_RULE = "use up to 63 lower-case letters, digits, - and _"


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def checked_name(name: str, kind: str) -> str:
    if not is_name(name):
        raise UserError(f"{name!r} cannot name a {kind}: {_RULE}")
    return name


def _as_a_setting(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"is not a name: {_RULE}")
    return name


# YAML reads a name such as 2024 as a number.
Name = Annotated[
    str,
    BeforeValidator(lambda name: str(name) if type(name) is int else name),
    AfterValidator(_as_a_setting),
]


def user_path(text: str) -> Path:
    # Path.expanduser would raise for an unknown "~user", where a shell leaves it as it is.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def as_text(path: Path | str) -> str:
    """A file's name need not be valid Unicode, and text in Parquet or a CSV must be."""
    return str(path).encode(errors="replace").decode()
