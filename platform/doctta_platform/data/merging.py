"""Putting documents that have been read into a dataset, which may have some of them already."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from doctta_platform.data.view import with_field_tags
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.identity import content_key, labels_key, text_key
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import labels_of
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Contents, Dataset, Entry


@dataclass(frozen=True)
class Arrival:
    labelled: LabelledDocument
    file: str
    scan_checksum: str | None = None

    def entry(self) -> Entry:
        document = self.labelled.document
        return Entry(
            id=document.id,
            file=self.file,
            content_key=content_key(document),
            text_key=text_key(document),
            labels_key=labels_key(self.labelled),
            scan_checksum=self.scan_checksum,
            pages=document.page_count,
            words=len(document.words),
            is_text=not document.pages,
            has_images=bool(document.images),
            labels=dict(Counter(entity.label for entity in self.labelled.entities)),
        )


def merge(
    dataset: Dataset, arrivals: Spool[Arrival], fields: Fields, placer: Placer
) -> tuple[Dataset | None, Counter[str]]:
    """Gives the dataset as it then is, and how many were added, relabelled or duplicates.

    The dataset is None if it has changed since it was opened; then nothing was added.
    """
    entries = {entry.content_key: entry for entry in dataset.entries}
    arrived = [arrival.entry() for arrival in arrivals]
    ids, outcomes = _UniqueIds(entry.id for entry in dataset.entries), Counter[str]()
    working = Spool[LabelledDocument]()
    places = _fetch_those_that_may_change(dataset, arrived, working)
    changed, annotated_now = dict[str, None](), set[str]()
    for entry, arrival in zip(arrived, arrivals, strict=True):
        key, labelled = entry.content_key, arrival.labelled
        earlier = entries.get(key)
        # What a person annotated outranks a CSV that lies in the same folder.
        if labelled.fields and key in annotated_now:
            labelled = LabelledDocument.without_labels(labelled.document)
        elif labelled.has_labels and not labelled.fields:
            annotated_now.add(key)
        if earlier and not _may_change(earlier, entry):
            outcomes["duplicate"] += 1
            continue
        if earlier:
            labelled = _combined(working[places[key]], labelled, placer)
            arrival = Arrival(labelled, earlier.file, earlier.scan_checksum or entry.scan_checksum)
            entry = arrival.entry()
            outcomes["duplicate" if entry.labels_key == earlier.labels_key else "relabelled"] += 1
            if (entry.labels_key, entry.has_images) == (earlier.labels_key, earlier.has_images):
                continue
        else:
            outcomes["added"] += 1
        entries[key] = replace(entry, id=earlier.id if earlier else ids.claim(entry.id))
        document = replace(labelled.document, id=entries[key].id)
        places[key], changed[key] = working.append(replace(labelled, document=document)), None

    if changed:
        part = dataset.shard_sets.write(dataset.name, (working[places[key]] for key in changed))
        entries |= {key: replace(entries[key], part=part.fingerprint) for key in changed}
    contents = Contents(list(entries.values()), dataset.contents.fields | fields)
    return dataset.replace_contents(contents), outcomes


def _may_change(earlier: Entry, later: Entry) -> bool:
    brings_labels = later.labels_key not in (None, earlier.labels_key)
    return brings_labels or (later.has_images and not earlier.has_images)


def _fetch_those_that_may_change(
    dataset: Dataset, arrived: Sequence[Entry], into: Spool[LabelledDocument]
) -> dict[str, int]:
    stored = {entry.content_key: entry for entry in dataset.entries}
    again = ((stored[one.content_key], one) for one in arrived if one.content_key in stored)
    keys = {earlier.id: earlier.content_key for earlier, one in again if _may_change(earlier, one)}
    documents = dataset.documents(keys, images=True)
    return {keys[one.document.id]: into.append(one) for one in documents}


def _combined(
    earlier: LabelledDocument, later: LabelledDocument, placer: Placer
) -> LabelledDocument:
    """Annotations replace all earlier labels. A CSV replaces only those of its own columns."""
    chosen = later if later.has_labels else earlier
    if later.fields:
        is_annotated = not later.fields.keys() >= set(labels_of(later.tags))
        chosen = replace(
            later if is_annotated else earlier, fields={**earlier.fields, **later.fields}
        )
        chosen, _ = with_field_tags(chosen, placer)
    images = earlier.document.images or later.document.images
    return replace(chosen, document=replace(chosen.document, images=images))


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
