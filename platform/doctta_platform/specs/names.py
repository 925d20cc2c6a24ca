"""Names and paths as users type them."""

import os
import re
from pathlib import Path

from doctta_platform.errors import UserError

# Lower case only: on some file systems "Acme" and "acme" would be one folder.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def checked_name(name: str, kind: str) -> str:
    if not _NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name a {kind}: use up to 63 lower-case letters, digits, - and _"
        )
    return name


def user_path(text: str) -> Path:
    # Path.expanduser would raise for an unknown "~user", where a shell leaves it as it is.
    return Path(os.path.expanduser(text))  # noqa: PTH111
