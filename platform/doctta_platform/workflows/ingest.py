"""`data add`: everything is read and checked first, and then stored in one step."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Missing, values_in
from doctta_platform.documents.identity import content_key, labels_key, text_key
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.readers.folders import BadFile, Listed, Reading, is_table, list_files
from doctta_platform.readers.formats import scanned
from doctta_platform.readers.source import ReadOptions, Source
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.names import as_text
from doctta_platform.store.collections import Collection, Contents, Entry
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.datasets import summarise, with_field_tags
from doctta_platform.workflows.field_values import FieldValues
from doctta_platform.workflows.progress import Progress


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


def add_data(
    tenant: Tenant,
    name: str,
    paths: Sequence[Path],
    options: ReadOptions,
    progress: Progress,
    *,
    tables: Sequence[Path] = (),
    fields: Fields | None = None,
    locale: str | None = None,
    skip_bad: bool = False,
) -> Added:
    before = tenant.collections.named(name)
    reading = Reading(replace(options, keep_images=True), skip_bad, progress.count_files)
    named = {table.resolve() for table in tables}
    listed = [one for one in list_files(paths) if one.file.resolve() not in named]
    found_tables = {one: None for one in listed if is_table(one, options)}
    files = [one for one in listed if one not in found_tables]
    known = [
        *(str(one.file) for one in files),
        *(n for e in before.entries for n in (e.id, e.file)),
    ]
    values = FieldValues.read([*list_files(tables), *found_tables], known, reading)
    declared = values.declarations(before.contents.fields, fields or {}, locale)

    progress.stage("Reading")
    intake = _Intake(before, values, declared)
    spool = Spool(enumerate(intake.documents(files, reading)))
    for line in reading.describe():
        progress.note(line)
    if not intake.entries and not (before.entries and (fields or locale)):
        raise UserError(_why_nothing(values, reading))
    with tenant.collections.changing(name) as current:
        after, outcomes = _store(current, intake.entries, spool, declared)
    whole = summarise(after)
    return Added(
        name=name,
        added=outcomes["added"],
        duplicates=outcomes["duplicate"],
        relabelled=outcomes["relabelled"],
        pages_by_ocr=reading.pages_by_ocr,
        skipped=reading.bad,
        values=intake.value_count,
        values_not_found=len(intake.missing),
        not_found=intake.missing,
        rows_without_document=values.unused(),
        documents=whole.documents,
        pages=whole.pages,
        words=whole.words,
    )


@dataclass
class _Intake:
    before: Collection
    values: FieldValues
    fields: Fields
    entries: list[Entry] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    value_count: int = 0

    def documents(self, files: Sequence[Listed], reading: Reading) -> Iterator[LabelledDocument]:
        by_checksum = {
            one.scan_checksum: one.id for one in self.before.entries if one.scan_checksum
        }
        sent_again: dict[str, list[str]] = {}

        def is_known(source: Source) -> bool:
            name = (
                by_checksum.get(_scan_checksum(source) or "")
                if source.options.ocr == "auto"
                else None
            )
            if name is not None:
                sent_again.setdefault(name, []).append(str(source.file))
            return name is not None

        for source, labelled in reading.documents(files, is_known):
            yield self._take(
                labelled, labelled.document.id, str(source.file), _scan_checksum(source)
            )
        # A row of values may be for a document that was added earlier.
        entries = {entry.id: entry for entry in self.before.entries}
        for entry in entries.values():
            if entry.id not in sent_again and self.values.is_waiting_for(entry.id, entry.file):
                sent_again[entry.id] = [entry.file]
        for labelled in self.before.documents(sent_again, images=True):
            entry = entries[labelled.document.id]
            for file in sent_again[entry.id]:
                yield self._take(
                    labelled,
                    entry.id if file == entry.file else Path(file).stem,
                    file,
                    entry.scan_checksum,
                )

    def _take(
        self, labelled: LabelledDocument, name: str, file: str, checksum: str | None
    ) -> LabelledDocument:
        if row := self.values.take(name, file):
            labelled = replace(labelled, fields={**labelled.fields, **row})
            labelled, missing = with_field_tags(labelled, self.fields)
            self.missing += missing
            self.value_count += sum(len(values_in(cell)) for cell in labelled.fields.values())
        document = labelled.document
        self.entries.append(
            Entry(
                id=document.id,
                file=as_text(file),
                content_key=content_key(document),
                text_key=text_key(document),
                labels_key=labels_key(labelled),
                scan_checksum=checksum,
                pages=document.page_count,
                words=len(document.words),
                is_text=not document.pages,
                labels=dict(Counter(entity.label for entity in entities_of(labelled.tags))),
            )
        )
        return labelled


def _scan_checksum(source: Source) -> str | None:
    read_whole = scanned.recognises(source) and source.options.ocr != "never"
    return hashlib.sha256(source.content).hexdigest() if read_whole else None


def _store(
    collection: Collection, arrived: Iterable[Entry], spool: Spool[LabelledDocument], fields: Fields
) -> tuple[Collection, Counter[str]]:
    """Labels that come later replace earlier ones. A copy without labels changes nothing."""
    entries = {entry.content_key: entry for entry in collection.entries}
    ids, outcomes = _UniqueIds(entry.id for entry in collection.entries), Counter[str]()
    to_write: dict[str, int] = {}
    for index, entry in enumerate(arrived):
        earlier = entries.get(entry.content_key)
        if earlier and entry.labels_key in (None, earlier.labels_key):
            outcomes["duplicate"] += 1
            continue
        outcomes["relabelled" if earlier else "added"] += 1
        entries[entry.content_key] = replace(
            entry, id=earlier.id if earlier else ids.claim(entry.id)
        )
        to_write[entry.content_key] = index

    def renamed(key: str) -> LabelledDocument:
        labelled = spool[to_write[key]]
        return replace(labelled, document=replace(labelled.document, id=entries[key].id))

    if to_write:
        part = collection.datasets.write(collection.name, map(renamed, to_write)).fingerprint
        entries |= {key: replace(entries[key], part=part) for key in to_write}
    contents = Contents(list(entries.values()), collection.contents.fields | fields)
    return collection.replace_contents(contents), outcomes


class _UniqueIds:
    """Different documents of one name become scan, scan~2 and so on."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._numbers: dict[str, Iterator[int]] = {}

    def claim(self, name: str) -> str:
        unique = name
        while unique in self._taken:
            unique = f"{name}~{next(self._numbers.setdefault(name, count(2)))}"
        self._taken.add(unique)
        return unique


def _why_nothing(values: FieldValues, reading: Reading) -> str:
    if reading.bad:
        return f"none of the files could be read; the first: {reading.bad[0].error}"
    if values.unused():
        return "the CSV names no document that is in the dataset; add the pages with it"
    return "there is nothing to add; give files or folders"
