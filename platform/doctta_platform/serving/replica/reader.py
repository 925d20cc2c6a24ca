"""Reading a request's files, in a replica of its own."""

import os
import threading
from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Input
from doctta_platform.readers.folders import Reading
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.serving.messages import Files, Upload
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.serving.uploads import limits_for, reserve, upload_folder
from doctta_platform.specs.serving import ServeSettings

_SECONDS_A_PAGE = 60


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
            limits=limits_for(upload.predictor, self._settings),
        )
        # Several are read as a folder is, so that a page's image goes with its words.
        paths = files if len(files) == 1 else [folder]
        return list(upload.predictor.read(paths, reading, upload.questions))


def _written(files: Files, folder: Path) -> list[Path]:
    paths = [reserve(folder, name) for name, _ in files]
    for path, (_, content) in zip(paths, files, strict=True):
        path.write_bytes(content)
    return paths
