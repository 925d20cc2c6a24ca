"""Reading files and folders: which files are documents, and what becomes of a bad one."""

import codecs
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.spool import held
from doctta_platform.errors import UserError
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.json_lines import JsonLines
from doctta_platform.readers.parts import first_part_of
from doctta_platform.readers.registry import FORMATS, format_named, format_of, unknown_format
from doctta_platform.readers.request_limits import RequestLimits
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.readers.source import ReadOptions, Source
from doctta_platform.readers.tables.workbook import WORKBOOK_SUFFIXES, is_workbook
from doctta_platform.specs.names import as_text

_DELIMITED_SUFFIXES = (".csv", ".tsv")

_LITTER = ("thumbs.db", "desktop.ini", "dataset_info.json")
_NOTES_SUFFIXES = (".txt", ".md", "")
_SETTINGS_SUFFIXES = (".yaml", ".yml")
_MOST_OF_ONE_NOTE = 10


@dataclass(frozen=True)
class BadFile:
    file: str
    error: str


class Listed:
    """It keeps a string, which takes a quarter of a Path's memory."""

    __slots__ = ("in_folder", "name")

    def __init__(self, file: Path | str, in_folder: bool) -> None:
        self.name = str(file)
        self.in_folder = in_folder
        """It was found in a folder, and not named by itself."""

    @property
    def file(self) -> Path:
        return Path(self.name)


@dataclass(frozen=True)
class Opened:
    """A file whose format is known. Its documents are read only if they are asked for."""

    source: Source
    format: str
    documents: Callable[[], Iterable[LabelledDocument]]


Opener = Callable[[Listed, Source], Opened]


def open_file(source: Source) -> Opened:
    with suppress(UserError):
        if (lines := JsonLines.of(source)) and format_of(lines) == "huggingface":
            return Opened(lines, "huggingface", partial(_read, lines, "huggingface"))
    if (name := format_of(source)) is None:
        raise unknown_format(source)
    if name == "scan" and source.options.ocr != "never":
        source.scan_checksum = hashlib.sha256(source.content).hexdigest()
    return Opened(source, name, partial(_read, source, name))


@dataclass
class Reading:
    """One pass over some files, and what it came across."""

    options: ReadOptions
    skip_bad: bool = False
    on_file: Callable[[int, int], None] = lambda done, total: None
    bad: list[BadFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    repairs: BoxRepairs = field(default_factory=BoxRepairs)
    pages_by_ocr: int = 0
    pictures: set[Path] = field(default_factory=set)
    sandbox: Sandbox | None = None
    """One that outlives the pass."""
    limits: RequestLimits | None = None
    on_part: Callable[[float, str], None] = lambda done, detail: None
    """Is told of progress within a file, as `Progress.advance` is."""
    _noted: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        if self.options.format:
            format_named(self.options.format)
        try:
            codecs.lookup(self.options.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UserError(f"--encoding: there is no {self.options.encoding!r}") from None

    def documents(
        self,
        files: Sequence[Listed],
        is_known: Callable[[Source], bool] = lambda source: False,
        check: Callable[[Path, LabelledDocument], None] = lambda file, document: None,
    ) -> Iterator[tuple[Source, LabelledDocument]]:
        """A file gives all its documents or none. A scan that `is_known` is not read again.

        In a folder, an image or PDF that goes with a file of words is that file's picture, and
        plain text beside pages is taken for notes. So those two kinds are read last.
        """
        has_pages = False
        with (
            nullcontext(self.sandbox) if self.sandbox else closing(Sandbox()) as sandbox,
            closing(self._in_turn(files)) as in_turn,
        ):
            for done, (listed, opener) in enumerate(in_turn):
                self.on_file(done, len(files))
                if self.is_a_picture(listed):
                    continue
                file, within = listed.file, partial(self._tell_part, done, len(files))
                source = Source(file, self.options, sandbox, limits=self.limits, on_page=within)
                try:
                    source = (opened := opener(listed, source)).source
                    if opened.format == "text" and has_pages and listed.in_folder:
                        self.notes.append(f"{file}: left out, as plain text among pages")
                        continue
                    if opened.format == "scan" and is_known(source):
                        has_pages = True
                        continue
                    found = held(_checked(opened.documents(), partial(check, file)))
                    if not found:
                        raise UserError(f"{file}: holds no document")
                except UserError as error:
                    self.refuse(file, error, many=len(files) > 1)
                    continue
                self.count(source)
                for one in found:
                    has_pages = has_pages or bool(one.document.pages)
                    yield source, one

    def opening(self, files: Sequence[Listed]) -> AbstractContextManager[Opener]:
        """For one turn's files, which are then opened in this order."""
        return nullcontext(lambda listed, source: open_file(source))

    def is_a_picture(self, listed: Listed) -> bool:
        return listed.in_folder and bool(self.pictures) and listed.file.resolve() in self.pictures

    def _in_turn(self, files: Sequence[Listed]) -> Generator[tuple[Listed, Opener], None, None]:
        turns: list[list[Listed]] = [[], [], []]
        for listed in files:
            turns[turn_of(listed)].append(listed)
        for turn in filter(None, turns):
            with self.opening(turn) as opener:
                yield from ((listed, opener) for listed in turn)

    def _tell_part(self, done: int, files: int, page: int, pages: int) -> None:
        self.on_part((done + page / pages) / files, f"{done}/{files} files, {page}/{pages} pages")

    def refuse(self, file: Path, error: UserError, many: bool = False) -> None:
        if not self.skip_bad:
            raise UserError(f"{error} (--skip-bad would go on without it)") if many else error
        self.bad.append(BadFile(str(file), str(error)))

    def count(self, source: Source) -> None:
        self.pictures |= {picture.resolve() for picture in source.pictures.values()}
        self.pages_by_ocr += source.pages_by_ocr
        self.repairs.clipped += source.repairs.clipped
        self.repairs.reordered += source.repairs.reordered
        self._noted.update(source.notes)
        fresh = (note for note in source.notes if self._noted[note] <= _MOST_OF_ONE_NOTE)
        self.notes += [f"{source.file}: {note}" for note in fresh]

    def describe(self) -> list[str]:
        repairs = [f"Boxes: {self.repairs}"] if self.repairs != BoxRepairs() else []
        counts = ((note, count - _MOST_OF_ONE_NOTE) for note, count in self._noted.items())
        more = [f"and {count:,} more: {note}" for note, count in counts if count > 0]
        return [*self.notes, *more, *repairs, *(f"Skipped {one.error}" for one in self.bad)]


def list_files(paths: Sequence[Path]) -> list[Listed]:
    listed = []
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
            raise UserError(f"{path}: No such file or directory")
        if not path.is_dir():
            listed.append(Listed(path, in_folder=False))
            continue
        found = [Listed(file, in_folder=True) for file in files_under(path) if _may_be_data(file)]
        if not found:
            raise UserError(f"{path}: the folder has no files to read")
        listed += found
    return _without_later_parts(listed)


def is_table(listed: Listed, options: ReadOptions) -> bool:
    """A workbook, or a CSV in none of the formats of pages: it is taken to hold fields' values."""
    if listed.file.suffix.lower() in WORKBOOK_SUFFIXES:
        return True
    if listed.file.suffix.lower() not in _DELIMITED_SUFFIXES:
        return False
    if (
        options.format
        and not listed.in_folder
        and options.format.lower() not in ("pdf", "scan", "image")
    ):
        return False
    try:
        source = Source(listed.file, ReadOptions(encoding=options.encoding))
        return is_workbook(source.content) or format_of(source) is None
    except UserError:
        return False  # It is named as a bad file when its turn comes.


def files_under(folder: Path) -> Iterator[Path]:
    """At any depth and in a fixed order, without what archivers and editors leave behind."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _read(source: Source, name: str) -> Iterator[LabelledDocument]:
    return map(_with_valid_name, FORMATS[name].read(source))


def _checked(
    documents: Iterable[LabelledDocument], check: Callable[[LabelledDocument], None]
) -> Iterator[LabelledDocument]:
    for one in documents:
        check(one)
        yield one


def _with_valid_name(labelled: LabelledDocument) -> LabelledDocument:
    return replace(labelled, document=replace(labelled.document, id=as_text(labelled.document.id)))


def _without_later_parts(listed: list[Listed]) -> list[Listed]:
    """A result in several files is read with the first of them."""
    firsts = {one.file: first for one in listed if (first := first_part_of(one.file))}
    if not firsts:
        return listed
    read = set(firsts.values()).intersection(one.file for one in listed)
    return [one for one in listed if firsts.get(one.file) not in read]


def _may_be_data(file: Path) -> bool:
    litter = file.name.lower() in _LITTER or file.name.startswith("~$")
    # Opening a pipe would wait for ever. A broken link is left in, to be named.
    special = file.exists() and not file.is_file()
    return not (litter or special or file.suffix.lower() in _SETTINGS_SUFFIXES)


def turn_of(listed: Listed) -> int:
    """Files of words come first, then scans, and then plain text."""
    suffix = listed.file.suffix.lower()
    if not listed.in_folder:
        return 0
    if suffix in SCAN_SUFFIXES:
        return 1
    if suffix in _NOTES_SUFFIXES:
        try:
            return 2 if format_of(Source(listed.file)) == "text" else 0
        except UserError:
            return 0
    return 0
