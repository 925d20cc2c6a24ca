"""Reading a request's files, in a replica of its own."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Input
from doctta_platform.readers.folders import Listed, Reading, is_table
from doctta_platform.readers.scans.sandbox import Library, Sandbox
from doctta_platform.readers.scans.scan import Scan
from doctta_platform.readers.source import Source, is_a_pdf
from doctta_platform.serving.messages import (
    Files,
    NextPages,
    ReadRequest,
    Survey,
    Surveyed,
    Upload,
)
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.serving.uploads import limits_for, reserve, upload_folder
from doctta_platform.specs.serving import ServeSettings

SECONDS_A_STEP = 1.0

_SECONDS_A_PAGE = 60

T = TypeVar("T")
R = TypeVar("R", bound=Reading)


class UploadReader(threading.local):
    """Each thread keeps its process for PDFium and OCR warm."""

    def __init__(self, settings: ServeSettings) -> None:
        self._settings = settings
        self._sandbox = Sandbox(_SECONDS_A_PAGE, settings.max_pages)

    def read(self, request: ReadRequest[T]) -> T | RefusedError:
        steps: dict[type, Callable[[Any, Path], object]] = {
            Upload: self._documents,
            Survey: self._survey,
            NextPages: self._next_pages,
        }
        with upload_folder() as folder:
            try:
                return cast(T, steps[type(request)](request, folder))
            except UserError as error:
                return RefusedError(422, _without(folder, str(error)))
            except Exception as error:
                return our_fault(error)

    def _documents(self, upload: Upload, folder: Path) -> list[Input]:
        reading = self._reading(Reading, upload, folder)
        if upload.scanned:
            reading.sandbox = _AlreadyScanned(upload.scanned)
        return _inputs(upload, _written(upload.files, folder), reading, folder)

    def _survey(self, survey: Survey, folder: Path) -> Surveyed:
        upload = survey.upload
        reading = replace(self._reading(_AllButScans, upload, folder), skip_bad=True)
        files = _written(upload.files, folder)
        inputs = _inputs(upload, files, reading, folder)
        errors = {Path(one.file): one.error for one in reading.bad}
        used = {(folder / file).resolve() for file, _ in inputs if file}
        used |= reading.pictures | reading.later_parts
        scans, left_out = {}, []
        for file, (name, _) in zip(files, upload.files, strict=True):
            if file in reading.pages_in:
                scans[name] = reading.pages_in[file]
            elif file.resolve() not in used:
                if is_table(Listed(file, in_folder=True), upload.options):
                    why = "a table of values, not a document; send the document itself"
                else:
                    why = errors.get(file) or _why_passed_over(file, reading.notes)
                left_out.append(f"{name}: {_without(folder, why.removeprefix(f'{file}: '))}")
        notes = [_without(folder, note) for note in reading.notes]
        return Surveyed(inputs, scans, left_out, [one for one in notes if one not in left_out])

    def _next_pages(self, asked: NextPages, folder: Path) -> list[Scan]:
        (file,), scans = _written([(asked.name, asked.content)], folder), list[Scan]()
        library, end = _library_for(asked.content), time.monotonic() + SECONDS_A_STEP
        try:
            for scan in self._sandbox.scans(library, file, asked.wanted, file, start=asked.start):
                scans.append(scan)
                if time.monotonic() > end:
                    break
        except UserError:
            if not scans:  # Otherwise the next step starts at the bad page, and names it.
                raise
        return scans

    def _reading(self, kind: type[R], upload: Upload, folder: Path) -> R:
        return kind(
            upload.options,
            pictures={picture.resolve() for picture in _written(upload.pictures, folder)},
            sandbox=self._sandbox,
            limits=limits_for(upload.predictor, self._settings),
        )


@dataclass
class _AllButScans(Reading):
    """Of a PDF or an image that is a document of its own, it only counts the pages."""

    pages_in: dict[Path, int] = field(default_factory=dict)
    later_parts: set[Path] = field(default_factory=set)

    def count(self, source: Source) -> None:
        super().count(source)
        self.later_parts |= {part.resolve() for part in source.parts}

    def documents(
        self,
        files: Sequence[Listed],
        is_known: Callable[[Source], bool] = lambda source: False,
        check: Callable[[Path, LabelledDocument], None] = lambda file, document: None,
    ) -> Iterator[tuple[Source, LabelledDocument]]:
        return super().documents(files, self._counted, check)

    def _counted(self, source: Source) -> bool:
        pages = source.sandbox.count_pages(_library_for(source.content), source.file, source.file)
        if self.limits:
            self.limits.check(pages)
            self.limits.pages += pages
        self.pages_in[source.file] = pages
        return True


class _AlreadyScanned(Sandbox):
    def __init__(self, scans: Sequence[Scan]) -> None:
        super().__init__()
        self._scanned = scans

    def scans(self, *_: Any, **__: Any) -> Iterator[Scan]:
        return iter(self._scanned)


def _inputs(upload: Upload, files: list[Path], reading: Reading, folder: Path) -> list[Input]:
    # Several are read as a folder is, so that a page's image goes with its words.
    paths = files if len(files) == 1 else [folder]
    inputs = upload.predictor.read(paths, reading, upload.questions)
    return [(file and _without(folder, file), document) for file, document in inputs]


def _why_passed_over(file: Path, notes: list[str]) -> str:
    own = [note for note in notes if note.startswith(f"{file}: ")]
    return own[-1] if own else "left out, as it is not a document"


def _library_for(content: bytes) -> Library:
    return "pdf" if is_a_pdf(content) else "pictures"


def _without(folder: Path, text: str) -> str:
    return text.replace(f"{folder}{os.sep}", "").replace(str(folder), "the upload")


def _written(files: Files, folder: Path) -> list[Path]:
    paths = [reserve(folder, name) for name, _ in files]
    for path, (_, content) in zip(paths, files, strict=True):
        path.write_bytes(content)
    return paths
