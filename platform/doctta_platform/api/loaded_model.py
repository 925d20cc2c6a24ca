"""A model that is ready to predict, from a store or from an exported folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict, Unpack

from doctta_platform.api.arguments import AnyPath, Paths, as_list, as_path, as_sources
from doctta_platform.cluster.bulk import Bulk
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, parse_path
from doctta_platform.inference.predictor import Predictor
from doctta_platform.inference.results import Result
from doctta_platform.model_ops.predicting import (
    Asked,
    Results,
    checked_format,
    predict,
    write_results,
)
from doctta_platform.progress import Progress
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import ReadOptions
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.datasets import Dataset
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
        with self._running(paths, options, images=False) as results:
            yield from (result for _, result in results)

    def write(
        self,
        paths: Paths = (),
        output: AnyPath | None = None,
        format: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> int:
        """Writes the results to a file, an object or else stdout, and returns their number."""
        file = parse_path(os.fspath(output)) if output else None
        name = checked_format(self._predictor, file, format)
        with self._running(paths, options, images=name == "label-studio") as results:
            return write_results(results, file, name)

    @contextmanager
    def _running(self, paths: Paths, options: PredictOptions, images: bool) -> Iterator[Results]:
        files, dataset, draw = as_sources(paths), options.get("dataset"), options.get("draw")
        asked = asked_by(options, files, images or bool(draw))
        source: Sequence[StorePath] | Dataset = files
        if dataset:
            if self._tenant is None:
                raise UserError("an exported model has no store to take a dataset from; give files")
            source = self._tenant.datasets.existing(dataset)
        command = ["predict", self._predictor.name, dataset or "", *map(str, files)]
        with Bulk(self._tenant, command, self._progress) as bulk:
            yield predict(self._predictor, source, asked, bulk, as_path(draw) if draw else None)


def asked_by(options: PredictOptions, files: Sequence[StorePath], images: bool) -> Asked:
    if unknown := options.keys() - PredictOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if bool(files) == bool(options.get("dataset")):
        raise UserError("give files or folders, or else a dataset with --on")
    reading = ReadOptions(
        format=options.get("input_format"),
        ocr=options.get("ocr", "auto"),
        encoding=options.get("encoding"),
        keep_images=images,
    )
    return Asked(
        reading,
        options.get("skip_bad", False),
        tuple(as_list(options.get("questions", ()))),
        options.get("word_order"),
        options.get("precision"),
    )


def load_model(folder: AnyPath, progress: Progress | None = None) -> LoadedModel:
    """A folder that `models export` wrote. It needs no store, no Ray and no network."""
    return LoadedModel(Predictor.of_export(as_path(folder)), None, progress or Progress())
