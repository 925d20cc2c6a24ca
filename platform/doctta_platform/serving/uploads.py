"""Uploaded files, written to a folder of their own so that the readers can take them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.inference.predictor import Predictor
from doctta_platform.readers.request_limits import RequestLimits
from doctta_platform.specs.serving import ServeSettings

_MOST_DEPTH = 30


@contextmanager
def upload_folder() -> Iterator[Path]:
    with scratch_folder() as scratch:
        # Readers look for a page's image up to two folders above it, and those must be ours too.
        (folder := scratch / "in" / "upload").mkdir(parents=True)
        yield folder


def reserve(folder: Path, name: str) -> Path:
    """A new, empty file in the folder. The name may have folders of its own."""
    parts = name.replace("\\", "/").split("/")
    try:
        if {"", ".", ".."} & set(parts) or len(parts) > _MOST_DEPTH:
            raise ValueError("give a relative path without '..'")
        (file := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        file.touch(exist_ok=False)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"{name[:200]!r} cannot be a file's name: {reason}") from None
    return file


def limits_for(predictor: Predictor, settings: ServeSettings) -> RequestLimits:
    return RequestLimits(settings.max_pages, settings.max_words, predictor.config.task.words)
