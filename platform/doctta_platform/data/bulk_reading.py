"""Reading many files at once. Workers read them, and one process takes their documents in order,
so the outcome is that of reading them one after another.
"""

import json
import math
import os
import stat
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.cluster.bulk import Bulk, batch_name
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import SCHEMA, labelled_from, read_rows, row_groups, row_of
from doctta_platform.documents.spool import held
from doctta_platform.errors import UserError
from doctta_platform.filesystem.fetching import Fetched
from doctta_platform.filesystem.paths import StorePath, local_file
from doctta_platform.readers.folders import Listed, Opened, Opener, Reading, open_file, turn_of
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.readers.source import ReadOptions, Source
from doctta_platform.store.datasets import Dataset

# In rough seconds of one core. Below the first, starting workers would cost more than they save.
_WORTH_SPREADING, _A_BATCH = 6.0, 1.0
_AN_IMAGE, _A_PDF, _ANOTHER_FILE = 1.0, 0.05, 0.002
_PDF_BYTES_A_SECOND, _OTHER_BYTES_A_SECOND = 200_000, 1_000_000


def is_a_scan(name: str) -> bool:
    """Or an email with some. Such a file is read without any other, so it can be read anywhere."""
    return name.lower().endswith((*SCAN_SUFFIXES, ".eml"))


@dataclass(frozen=True)
class _Found:
    """What a worker learnt of a file."""

    format: str
    documents: int | None
    """None for a scan that the dataset has, which is not read."""
    scan_checksum: str | None
    pages_by_ocr: int
    notes: list[str]
    pictures: dict[str, str]
    repairs: tuple[int, int]


@dataclass(frozen=True)
class _ReadBatch:
    """Of a file that cannot be read it says nothing, and leaves the error to the command."""

    options: ReadOptions
    dataset: Dataset | None
    copies: str
    """The command's folder of files from S3, which is another in each run."""

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox()

    def __call__(self, files: Sequence[StorePath], output: Path) -> None:
        found: list[_Found | None] = []
        with pq.ParquetWriter(output, SCHEMA, compression="zstd") as writer:
            documents = (one for file in files for one in self._documents(file, found))
            for group in row_groups(documents):
                writer.write_table(pa.Table.from_pylist(list(map(row_of, group)), SCHEMA))
            writer.add_key_value_metadata({"files": json.dumps(found, default=asdict)})

    def _documents(self, file: StorePath, found: list[_Found | None]) -> Iterable[LabelledDocument]:
        try:
            with local_file(file) as here:
                opened = open_file(Source(here, self.options, self._sandbox))
                source = opened.source
                is_known = self.dataset and self.dataset.with_scan(source.scan_checksum)
                documents = [] if is_known else held(opened.documents())
        except (UserError, FileNotFoundError):
            found.append(None)
            return ()
        found.append(
            _Found(
                opened.format,
                None if is_known else len(documents),
                source.scan_checksum,
                source.pages_by_ocr,
                source.notes,
                {
                    name: str(one).replace(self.copies, "\0")
                    for name, one in source.pictures.items()
                },
                (source.repairs.clipped, source.repairs.reordered),
            )
        )
        return documents


_Read = tuple[_Found | None, Iterator[LabelledDocument]]


@dataclass(kw_only=True)
class BulkReading(Reading):
    fetched: Fetched
    bulk: Bulk | None = None
    """Without it, or with few files, all are read in this process."""
    dataset: Dataset | None = None
    """Scans that it has are not read again."""
    _neighbours: str = field(default="", init=False)

    def documents(
        self,
        files: Sequence[Listed],
        is_known: Callable[[Source], bool] = lambda source: False,
        check: Callable[[Path, LabelledDocument], None] = lambda file, document: None,
    ) -> Iterator[tuple[Source, LabelledDocument]]:
        if any(not is_a_scan(one.name) and turn_of(one) == 0 for one in files):
            # Any scan may be the picture of such a file.
            self.fetched.fill_all()
            for one in files if self.bulk else ():
                if is_a_scan(one.name):
                    self._neighbours = batch_name(self._neighbours, self._stamp(one))
        return super().documents(files, is_known, check)

    @contextmanager
    def opening(self, files: Sequence[Listed]) -> Iterator[Opener]:
        files = [one for one in files if not self.is_a_picture(one)]
        if not (self.bulk and (self.bulk.nodes or _is_worth_spreading(files))):
            self.fetched.fill(one.file for one in files)
            yield lambda listed, source: open_file(source)
            return
        with ExitStack() as stack:
            streams = {
                scans: stack.enter_context(
                    closing(self._read([one for one in files if is_a_scan(one.name) == scans]))
                )
                for scans in (False, True)
            }

            def opener(listed: Listed, source: Source) -> Opened:
                stream = streams[is_a_scan(listed.name)]
                found, documents = next(read for one, read in stream if one is listed)
                return self._opened(source, found, documents)

            yield opener

    def _opened(
        self, source: Source, found: _Found | None, documents: Iterator[LabelledDocument]
    ) -> Opened:
        def here() -> Opened:
            self.fetched.fill([source.file])
            return open_file(source)

        if found is None:
            return here()
        source.scan_checksum = found.scan_checksum
        if found.documents is None:
            return Opened(source, found.format, lambda: here().documents())
        if found.format == "email" and self.dataset and self.dataset.totals.documents:
            # An earlier release may have stored it as plain text, which only its own bytes show.
            self.fetched.fill([source.file])
        source.pages_by_ocr, source.notes = found.pages_by_ocr, found.notes
        source.repairs = BoxRepairs(*found.repairs)
        copies = str(self.fetched.root)
        source.pictures = {n: Path(one.replace("\0", copies)) for n, one in found.pictures.items()}
        return Opened(source, found.format, lambda: documents)

    def _read(self, files: Sequence[Listed]) -> Generator[tuple[Listed, _Read], None, None]:
        """Of files that are all scans, or none."""
        assert self.bulk
        are_scans, batches = is_a_scan(files[0].name), list(_batches(files))
        given = repr(self.options), "" if are_scans else self._neighbours
        names = [batch_name(given, list(map(self._stamp, batch))) for batch in batches]
        known = self.dataset if self.options.ocr == "auto" else None

        def paths(number: int) -> list[StorePath]:
            files = (one.file for one in batches[number])
            return [self.fetched.origin(file) if are_scans else file for file in files]

        outputs = self.bulk.results(
            _ReadBatch(self.options, known, str(self.fetched.root)),
            names,
            paths,
            needs_this_machine=self.fetched.has_copies and not are_scans,
        )
        with closing(outputs):
            for batch, output in zip(batches, outputs, strict=True):
                rows = read_rows([output])
                told = json.loads(pq.read_metadata(output).metadata[b"files"])
                for listed, fields in zip(batch, told, strict=True):
                    found = _Found(**fields) if fields else None
                    own = islice(rows, (found and found.documents) or 0)
                    yield listed, (found, map(labelled_from, own))
                    deque(own, maxlen=0)

    def _stamp(self, listed: Listed) -> tuple[str, int, int]:
        """It differs for a file that has been changed."""
        size = modified = 0
        with suppress(OSError):
            facts = os.stat(listed.name)  # noqa: PTH116 - a Path for each file is slow
            size, modified = facts.st_size, facts.st_mtime_ns
        return self.fetched.shown(listed.name), size, modified


def _seconds_for(listed: Listed) -> float:
    try:
        facts = os.stat(listed.name)  # noqa: PTH116
    except OSError:
        return 0
    if not stat.S_ISREG(facts.st_mode):
        return -math.inf  # A pipe is this process's own, and can be read only once.
    if listed.name.lower().endswith((".pdf", ".eml")):
        return _A_PDF + facts.st_size / _PDF_BYTES_A_SECOND
    if is_a_scan(listed.name):
        return _AN_IMAGE
    return _ANOTHER_FILE + facts.st_size / _OTHER_BYTES_A_SECOND


def _is_worth_spreading(files: Sequence[Listed]) -> bool:
    return len(files) > 1 and sum(map(_seconds_for, files)) > _WORTH_SPREADING


def _batches(files: Iterable[Listed]) -> Iterator[list[Listed]]:
    batch, seconds = list[Listed](), 0.0
    for listed in files:
        batch.append(listed)
        if (seconds := seconds + _seconds_for(listed)) >= _A_BATCH:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch
