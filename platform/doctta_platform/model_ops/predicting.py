"""`predict`: from files or a dataset to results, in this process or on many workers."""

import codecs
import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pydantic import TypeAdapter

from doctta_platform.cluster.bulk import Bulk, batch_name
from doctta_platform.data.bulk_reading import BulkReading, is_a_scan
from doctta_platform.documents.document import Document
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.filesystem.fetching import fetching
from doctta_platform.filesystem.paths import StorePath, whole_file
from doctta_platform.inference.predictor import Input, Predictor
from doctta_platform.inference.results import Result
from doctta_platform.progress import counted
from doctta_platform.readers.source import ReadOptions
from doctta_platform.reports.drawing import Drawings
from doctta_platform.reports.result_files import WRITERS, output_format
from doctta_platform.specs.fields import tables_of
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.datasets import Dataset

# Also in one process: what shares a forward pass changes the last digits of a confidence.
_DOCUMENTS_A_BATCH = 64
# Each worker first loads the model's libraries, in about the time of a hundred pages.
_WORTH_SPREADING = 512
_RESULT = TypeAdapter(Result)

Results = Iterator[tuple[Document, Result]]


@dataclass(frozen=True)
class Asked:
    """The options of `predict` that say how to read and what to find."""

    reading: ReadOptions
    skip_bad: bool = False
    questions: tuple[str, ...] = ()
    word_order: WordOrder | None = None
    precision: float | None = None


@dataclass(frozen=True)
class Written:
    """Its fields are the keys of `predict --output FILE --json`."""

    output: str
    documents: int


def checked_format(predictor: Predictor, file: StorePath | None, format: str | None) -> str:
    config, name = predictor.config, output_format(format, Path(str(file)) if file else None)
    if name == "fields-csv" and not (config.fields or config.task.labels_are_fields):
        raise UserError(f"{predictor.name} has no fields; use --format csv")
    if name == "rows-csv" and not tables_of(config.fields):
        raise UserError(f"{predictor.name} has no table; `data add --table` declares one")
    if isinstance(file, Path) and file.is_dir():
        raise UserError(f"{file} is a folder; give the output a file's name")
    if file and not isinstance(file, Path):
        file.check_reachable()
        if not file.key:
            raise UserError(f"{file} is a bucket; give the output an object's name")
    if not file and name == "parquet":
        raise UserError("Parquet is not text; name a file for it with --output")
    return name


def write_results(results: Results, file: StorePath | None, format: str) -> int:
    """To stdout, if there is no file. Gives their number."""
    count = 0
    own_name = file.resolve() if isinstance(file, Path) else Path(str(file))

    def checked() -> Results:
        nonlocal count
        for count, pair in enumerate(results, start=1):  # noqa: B007 - it is returned
            read = Path(pair[1].file or "")
            if file and own_name in (read, read.resolve()):
                raise UserError(f"{file} is one of the documents; give the output another name")
            yield pair

    if file is None:
        WRITERS[format](checked(), sys.stdout.buffer)
        sys.stdout.flush()
        return count
    with whole_file(file) as stream:
        # Without the mark, Excel would not take a CSV for UTF-8.
        stream.write(codecs.BOM_UTF8 if format.endswith("csv") else b"")
        WRITERS[format](checked(), stream)
    return count


def predict(
    predictor: Predictor,
    source: Sequence[StorePath] | Dataset,
    asked: Asked,
    bulk: Bulk,
    draw: Path | None = None,
) -> Results:
    """Every file is read before the first result, so a bad one is named before any is given."""
    predictor.check_precision(asked.precision)
    inputs: Iterable[Input]
    if isinstance(source, Dataset):
        inputs = predictor.stored(source, asked.questions, asked.reading.keep_images)
        total = source.totals.documents
    else:
        total = len(inputs := _read(predictor, source, asked, bulk))
    drawings = Drawings(draw, predictor.config.labels) if draw else None
    bulk.progress.stage("Predicting")
    task = _PredictBatch(predictor, asked.word_order, asked.precision)
    if bulk.nodes or total >= _WORTH_SPREADING:
        results = _on_workers(task, inputs, bulk)
    else:
        results = (pair for batch in _batches(inputs) for pair in task.results(batch))
    for document, result in counted(results, total, bulk.progress):
        if drawings:
            drawings.draw(document, result)
        yield document, result


def _read(
    predictor: Predictor, paths: Sequence[StorePath], asked: Asked, bulk: Bulk
) -> Spool[Input]:
    progress = bulk.progress
    progress.stage("Reading")
    with fetching(progress.count_files) as fetched:
        reading = BulkReading(
            asked.reading,
            asked.skip_bad,
            progress.count_files,
            on_part=progress.advance,
            fetched=fetched,
            bulk=bulk,
        )
        inputs = predictor.read(fetched.local(paths, is_a_scan), reading, asked.questions)
        for line in reading.describe():
            progress.note(fetched.shown(line))
        if not len(inputs):
            raise UserError("none of the files could be read")
        if not fetched.has_copies:
            return inputs
        return Spool(enumerate((file and fetched.shown(file), one) for file, one in inputs))


@dataclass(frozen=True)
class _PredictBatch:
    predictor: Predictor
    word_order: WordOrder | None
    precision: float | None

    def __call__(self, inputs: Sequence[Input], output: Path) -> None:
        lines = (_RESULT.dump_json(result) + b"\n" for _, result in self.results(inputs))
        output.write_bytes(b"".join(lines))

    def results(self, inputs: Sequence[Input]) -> Results:
        return self.predictor.results(inputs, self.word_order, self.precision)


def _on_workers(task: _PredictBatch, inputs: Iterable[Input], bulk: Bulk) -> Results:
    batches, predictor = Spool(enumerate(_batches(inputs))), task.predictor
    model = predictor.name, predictor.version, predictor.config.model_dump_json()
    names = [
        batch_name(model, task.word_order, task.precision, _digest(batch)) for batch in batches
    ]
    # A copy has none of the weights that this process may have loaded.
    task = replace(task, predictor=replace(predictor))
    with closing(bulk.results(task, names, batches.__getitem__, runs_model=True)) as outputs:
        for batch, output in zip(batches, outputs, strict=True):
            results = map(_RESULT.validate_json, output.read_bytes().splitlines())
            yield from zip((document for _, document in batch), results, strict=True)


def _batches(inputs: Iterable[Input]) -> Iterator[list[Input]]:
    remaining = iter(inputs)
    while batch := list(islice(remaining, _DOCUMENTS_A_BATCH)):
        yield batch


def _digest(batch: Sequence[Input]) -> str:
    digest = hashlib.sha256()
    for file, document in batch:
        digest.update(ascii((file, replace(document, images=()))).encode())
        digest.update(b"".join(document.images))
    return digest.hexdigest()
