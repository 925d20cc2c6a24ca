"""Uploaded files, written to a folder of their own so that the readers can take them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.readers.allowance import Allowance
from doctta_platform.readers.folders import Reading
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.serving.messages import Files, Upload
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.storage.scratch import scratch_folder
from doctta_platform.workflows.predict import Input, Predictor

_SECONDS_A_PAGE = 60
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


class UploadReader(threading.local):
    """Each thread keeps its process for PDFium and OCR warm."""

    def __init__(self, settings: ServeSettings) -> None:
        self._settings = settings
        self._sandbox = Sandbox(_SECONDS_A_PAGE, settings.max_pages)

    def read(self, upload: Upload) -> list[Input] | RefusedError:
        with upload_folder() as folder:
            prefix = f"{folder}{os.sep}"
            try:
                inputs = self._read(upload, folder)
            except UserError as error:
                return RefusedError(422, str(error).replace(prefix, ""))
            except Exception as error:
                return our_fault(error)
        return [(file and file.removeprefix(prefix), document) for file, document in inputs]

    def _read(self, upload: Upload, folder: Path) -> list[Input]:
        files, pictures = (_written(part, folder) for part in (upload.files, upload.pictures))
        reading = Reading(
            upload.options,
            pictures={picture.resolve() for picture in pictures},
            sandbox=self._sandbox,
            allowance=allowance_for(upload.predictor, self._settings),
        )
        # Several are read as a folder is, so that a page's image goes with its words.
        paths = files if len(files) == 1 else [folder]
        return list(upload.predictor.read(paths, reading, upload.questions))


def allowance_for(predictor: Predictor, settings: ServeSettings) -> Allowance:
    return Allowance(settings.max_pages, settings.max_words, predictor.config.task)


def _written(files: Files, folder: Path) -> list[Path]:
    paths = [reserve(folder, name) for name, _ in files]
    for path, (_, content) in zip(paths, files, strict=True):
        path.write_bytes(content)
    return paths
