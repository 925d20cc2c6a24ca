"""`data add`: everything is read and checked first, and then stored in one step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from doctta_platform.cluster.bulk import Bulk
from doctta_platform.data.bulk_reading import BulkReading, is_a_scan
from doctta_platform.data.field_values import Column, FieldValues, Row
from doctta_platform.data.merging import Arrival, merge
from doctta_platform.data.placing import place_values
from doctta_platform.data.rereading import Rereading
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Missing, values_in
from doctta_platform.documents.identity import content_key
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.filesystem.fetching import fetching
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.progress import Progress
from doctta_platform.readers.folders import BadFile, Listed, Reading, is_table, list_files
from doctta_platform.readers.source import ReadOptions, Source
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.specs.fields import Fields, heading_of, tables_of
from doctta_platform.specs.names import as_text
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.tenant import Tenant


@dataclass(frozen=True)
class Added:
    """Its fields are the keys of `data add --json`."""

    name: str
    added: int
    duplicates: int
    relabelled: int
    """Documents that were there already, and came with other labels."""
    pages_by_ocr: int
    skipped: list[BadFile]
    values: int
    """Of fields, from a CSV."""
    values_not_found: int
    not_found: list[Missing]
    rows_without_document: list[str]
    documents: int
    """This and the next two count the whole dataset."""
    pages: int
    words: int
    columns: list[Column] = field(default_factory=list)
    """Those of the tables that became fields."""
    values_ambiguous: int = 0
    """Found, but left untagged: nothing says at which of their places they stand."""
    ambiguous: list[Missing] = field(default_factory=list)
    suggested_rules: list[str] = field(default_factory=list)
    """Those that the values keep, and that are not declared."""
    mended: int = 0
    """Documents that were stored in a damaged part, and have been written again."""
    labels_lost: int = 0
    """Those of them whose labels went with the part, and did not come again."""


def add_data(
    tenant: Tenant,
    name: str,
    paths: Sequence[StorePath],
    options: ReadOptions,
    progress: Progress,
    *,
    tables: Sequence[StorePath] = (),
    fields: Fields | None = None,
    locale: str | None = None,
    columns: ColumnChoices,
    infer_types: bool = False,
    rules: Sequence[str] = (),
    skip_bad: bool = False,
    under: Path | None = None,
    bulk: Bulk | None = None,
) -> Added:
    before = tenant.datasets.named(name)
    with fetching(progress.count_files, under) as fetched:
        reading = BulkReading(
            replace(options, keep_images=True),
            skip_bad,
            progress.count_files,
            on_part=progress.advance,
            fetched=fetched,
            bulk=bulk,
            dataset=before,
        )
        tables_here, paths_here = fetched.local(tables), fetched.local(paths, later=is_a_scan)
        named = {table.resolve() for table in tables_here}
        listed = [
            one for one in list_files(paths_here) if not (named and one.file.resolve() in named)
        ]
        for one in listed:
            # A shell's `scans/*` should read as `scans` does.
            one.in_folder |= len(paths) > 1
        found_tables = {one: None for one in listed if is_table(one, options)}
        files = [one for one in listed if one not in found_tables]
        known = [one.name for one in files] or [
            name for entry in before.entries for name in (entry.id, entry.file)
        ]
        if all_tables := [*list_files(tables_here), *found_tables]:
            progress.stage("Reading the values")
        stored = before.contents.fields
        items = {name: list(map(heading_of, own)) for name, own in tables_of(stored).items()}
        choices = replace(columns, tables={**items, **columns.tables})
        documents = () if files else {(entry.id, entry.file) for entry in before.entries}
        values = FieldValues.read(all_tables, known, reading, choices, documents)
        values.check_has(columns.tables)
        declared = values.declarations(before, fields or {}, locale, infer_types, rules)

        progress.stage("Reading")
        rereading = Rereading(before, fetched.fill)
        intake = _Intake(before, values, declared, fetched.shown, rereading)
        arrivals = rereading.recognised(Spool(enumerate(intake.arrivals(files, reading))))
        for line in (*reading.describe(), *rereading.describe()):
            progress.note(fetched.shown(line))
        if not (len(arrivals) or intake.known_scans) and not (
            before.totals.documents and (fields or locale or rules)
        ):
            raise UserError(_why_nothing(values, reading))
    arrivals, placer, unplaced = place_values(arrivals, before, declared, progress)
    progress.stage("Storing")
    after = None
    while after is None:
        tenant.check_not_deleted()
        if bulk:
            bulk.check()
        after, outcomes = merge(tenant.datasets.named(name), arrivals, declared, placer)
    whole = after.totals
    return Added(
        name=name,
        added=outcomes["added"],
        duplicates=outcomes["duplicate"] + intake.known_scans,
        relabelled=outcomes["relabelled"],
        mended=outcomes["mended"],
        labels_lost=outcomes["labels lost"],
        pages_by_ocr=reading.pages_by_ocr,
        skipped=[BadFile(fetched.shown(one.file), fetched.shown(one.error)) for one in reading.bad],
        values=intake.value_count,
        values_not_found=len(unplaced.not_found),
        not_found=unplaced.not_found,
        values_ambiguous=len(unplaced.ambiguous),
        ambiguous=unplaced.ambiguous,
        rows_without_document=values.unused(),
        documents=whole.documents,
        pages=whole.pages,
        words=whole.words,
        columns=values.described(declared),
        suggested_rules=values.suggested_rules(declared),
    )


@dataclass
class _Intake:
    before: Dataset
    values: FieldValues
    fields: Fields
    shown: Callable[[str], str]
    rereading: Rereading
    value_count: int = 0
    known_scans: int = 0
    """Those sent again with nothing new, which are not read at all."""

    def arrivals(self, files: Sequence[Listed], reading: Reading) -> Iterator[Arrival]:
        rows: dict[str, list[tuple[Entry, Row]]] = {}

        def is_known(source: Source) -> bool:
            entry = self.before.with_scan(source.scan_checksum)
            if entry is None or source.options.ocr != "auto":
                return False
            if row := self.values.take(source.file.stem, str(source.file), entry.content_key):
                rows.setdefault(entry.id, []).append((entry, row))
            else:
                self.known_scans += 1
            return True

        for source, labelled in reading.documents(files, is_known):
            document, file = labelled.document, self.shown(as_text(source.file))
            row = self.values.take(
                document.id, file, content_key(document), source.pictures.get(document.id)
            )
            arrival = Arrival(self._with_row(labelled, row), file, source.scan_checksum)
            yield self.rereading.watched(arrival, source)
        # A CSV that comes alone is for documents that were added earlier.
        for entry in () if files else self.before.entries:
            if row := self.values.take(entry.id, entry.file, entry.content_key):
                rows[entry.id] = [(entry, row)]
        for stored in self.before.documents(rows):
            for entry, row in rows[stored.document.id]:
                bare = LabelledDocument.without_labels(stored.document)
                yield Arrival(self._with_row(bare, row), entry.file)

    def _with_row(self, labelled: LabelledDocument, row: Row | None) -> LabelledDocument:
        if not row:
            return labelled
        self.value_count += sum(len(values_in(cell)) for cell in row.values())
        return replace(labelled, fields=row)


def _why_nothing(values: FieldValues, reading: Reading) -> str:
    if reading.bad:
        return f"none of the files could be read; the first: {reading.bad[0].error}"
    if values.unused():
        return "the CSV names no document that is in the dataset; add the pages with it"
    return "there is nothing to add; give files or folders"
