"""A model that is ready to predict, from a store or from an exported folder."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict, Unpack

from doctta_platform.api.arguments import AnyPath, Paths, as_list, as_path, as_paths
from doctta_platform.documents.document import Document
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import whole_file
from doctta_platform.inference.predictor import Input, Predictor
from doctta_platform.inference.results import Result
from doctta_platform.progress import Progress, counted
from doctta_platform.readers.folders import Reading
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import ReadOptions
from doctta_platform.reports.drawing import Drawings
from doctta_platform.reports.result_files import WRITERS, output_format
from doctta_platform.specs.fields import tables_of
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.tenant import Tenant


class PredictOptions(TypedDict, total=False):
    """Each is the `predict` command's option of the same name."""

    dataset: str | None
    questions: Iterable[str]
    draw: AnyPath | None
    word_order: WordOrder | None
    input_format: str | None
    ocr: OcrMode
    encoding: str | None
    skip_bad: bool
    precision: float | None


class LoadedModel:
    """Made by `Workspace.model` or `load_model`. Its weights are loaded once, on first use."""

    def __init__(self, predictor: Predictor, tenant: Tenant | None, progress: Progress) -> None:
        self._predictor, self._tenant, self._progress = predictor, tenant, progress

    @property
    def labels(self) -> list[str]:
        return self._predictor.config.labels

    def predict(self, paths: Paths = (), **options: Unpack[PredictOptions]) -> list[Result]:
        """One result for each document of the files and folders, or of a `dataset`."""
        return list(self.stream(paths, **options))

    def stream(self, paths: Paths = (), **options: Unpack[PredictOptions]) -> Iterator[Result]:
        """The same, one at a time."""
        return (result for _, result in self._run(paths, options, images=False))

    def write(
        self,
        paths: Paths = (),
        output: AnyPath | None = None,
        format: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> int:
        """Writes the results to a file, or else to stdout, and returns their number."""
        file, config = as_path(output) if output else None, self._predictor.config
        name = output_format(format, file)
        if name == "fields-csv" and not (config.fields or config.task.labels_are_fields):
            raise UserError(f"{self._predictor.name} has no fields; use --format csv")
        if name == "rows-csv" and not tables_of(config.fields):
            raise UserError(f"{self._predictor.name} has no table; `data add --table` declares one")
        if file and file.is_dir():
            raise UserError(f"{file} is a folder; give the output a file's name")
        if not file and name == "parquet":
            raise UserError("Parquet is not text; name a file for it with --output")
        results, count = self._run(paths, options, images=name == "label-studio"), 0

        def checked() -> Iterator[tuple[Document, Result]]:
            nonlocal count
            for count, pair in enumerate(results, start=1):  # noqa: B007 - it is returned
                if file and pair[1].file and Path(pair[1].file).resolve() == file.resolve():
                    raise UserError(f"{file} is one of the documents; give the output another name")
                yield pair

        if file is None:
            WRITERS[name](checked(), sys.stdout.buffer)
            sys.stdout.flush()
            return count
        with whole_file(file) as stream:
            # Without the mark, Excel would not take a CSV for UTF-8.
            stream.write(codecs.BOM_UTF8 if name.endswith("csv") else b"")
            WRITERS[name](checked(), stream)
        return count

    def _run(
        self, paths: Paths, options: PredictOptions, images: bool
    ) -> Iterator[tuple[Document, Result]]:
        if unknown := options.keys() - PredictOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        draw, precision = options.get("draw"), options.get("precision")
        self._predictor.check_precision(precision)
        inputs, total = self._inputs(paths, options, images or bool(draw))
        drawings = Drawings(as_path(draw), self.labels) if draw else None
        self._progress.stage("Predicting")
        results = self._predictor.results(inputs, options.get("word_order"), precision)
        for document, result in counted(results, total, self._progress):
            if drawings:
                drawings.draw(document, result)
            yield document, result

    def _inputs(
        self, paths: Paths, options: PredictOptions, images: bool
    ) -> tuple[Iterable[Input], int]:
        """And how many there are."""
        files, dataset = as_paths(paths), options.get("dataset")
        questions = as_list(options.get("questions", ()))
        if bool(files) == bool(dataset):
            raise UserError("give files or folders, or else a dataset with --on")
        if dataset:
            if self._tenant is None:
                raise UserError("an exported model has no store to take a dataset from; give files")
            stored = self._tenant.datasets.existing(dataset)
            return self._predictor.stored(stored, questions, images), len(stored.entries)
        read_options = ReadOptions(
            format=options.get("input_format"),
            ocr=options.get("ocr", "auto"),
            encoding=options.get("encoding"),
            keep_images=images,
        )
        progress, skip_bad = self._progress, options.get("skip_bad", False)
        progress.stage("Reading")
        reading = Reading(read_options, skip_bad, progress.count_files, on_part=progress.advance)
        inputs = self._predictor.read(files, reading, questions)
        for line in reading.describe():
            self._progress.note(line)
        if not len(inputs):
            raise UserError("none of the files could be read")
        return inputs, len(inputs)


def load_model(folder: AnyPath, progress: Progress | None = None) -> LoadedModel:
    """A folder that `models export` wrote. It needs no store, no Ray and no network."""
    return LoadedModel(Predictor.of_export(as_path(folder)), None, progress or Progress())
