"""Putting documents that have been read into a dataset, which may have some of them already."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from doctta_platform.data.view import with_field_tags
from doctta_platform.documents.carrying import carried
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.identity import content_key, labels_key, text_key
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import labels_of
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.paths import remove_tree
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.drafts import Draft
from doctta_platform.store.files import now
from doctta_platform.store.shard_sets import ShardSet

_ARRIVALS_A_STEP = 4096


@dataclass(frozen=True)
class Arrival:
    labelled: LabelledDocument
    file: str
    scan_checksum: str | None = None
    result: str | None = None
    """What the server answered for it, as JSON."""
    replaces: str | None = None
    """The id of a stored document that is the same file, read as other words."""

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
            served=self.result is not None,
        )


def merge(
    dataset: Dataset, arrivals: Spool[Arrival], fields: Fields, placer: Placer
) -> tuple[Dataset | None, Counter[str]]:
    """Gives the dataset as it then is, and how many were added, relabelled, mended or duplicates.

    The dataset is None if it has changed since it was opened; then nothing was added.
    Only the arrivals' own entries are read, so the cost does not grow with the dataset.
    """
    try:
        if len(arrivals) > _ARRIVALS_A_STEP:
            return _merged_in_steps(dataset, arrivals, fields, placer)
        changed, outcomes = _changes(dataset, arrivals, placer, set())
        return _store(dataset, changed, fields), outcomes
    except (FileNotFoundError, DamagedError):
        # An erasure removes the files of whatever it came in the way of.
        if dataset.has_changed():
            return None, Counter()
        raise


def _merged_in_steps(
    dataset: Dataset, arrivals: Spool[Arrival], fields: Fields, placer: Placer
) -> tuple[Dataset | None, Counter[str]]:
    """So that only one step's entries are in memory."""
    draft, outcomes, annotated_now = Draft.of(dataset), Counter[str](), set[str]()
    for step in arrivals.pieces(_ARRIVALS_A_STEP):
        changed, own = _changes(draft, step, placer, annotated_now)
        if not isinstance(further := _store(draft, changed, fields), Draft):
            break
        draft, outcomes = further, outcomes + own
    else:
        if after := draft.commit():
            return after, outcomes
    draft.discard()
    return None, outcomes


class _Changed:
    """The documents to write, by their content keys."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._places: dict[str, int] = {}
        self._spool = Spool[Arrival]()

    def hold(self, key: str, arrival: Arrival) -> None:
        self._places[key] = self._spool.append(arrival)

    def held(self, key: str) -> Arrival | None:
        return self._spool[self._places[key]] if key in self._places else None

    def arrivals(self) -> Iterator[Arrival]:
        return (self._spool[self._places[key]] for key in self.entries)


def _changes(
    dataset: Dataset, arrivals: Spool[Arrival], placer: Placer, annotated_now: set[str]
) -> tuple[_Changed, Counter[str]]:
    arrived = [arrival.entry() for arrival in arrivals]
    entries = dataset.find("content_key", (entry.content_key for entry in arrived))
    entries = _replaced(dataset, arrived, arrivals, entries) | entries
    ids = _UniqueIds(dataset, (one.id for one in arrived if one.content_key not in entries))
    numbers, at = count(dataset.contents.arrivals), now()
    changed, outcomes = _Changed(), Counter[str]()
    lost = _fetch_those_that_may_change(dataset, entries, arrived, changed)
    for entry, arrival in zip(arrived, arrivals, strict=True):
        key, labelled = entry.content_key, arrival.labelled
        earlier = entries.get(key)
        # What a person annotated outranks a CSV that lies in the same folder.
        if labelled.fields and key in annotated_now:
            labelled = LabelledDocument.without_labels(labelled.document)
        elif labelled.has_labels and not labelled.fields:
            annotated_now.add(key)
        if earlier is None:
            outcomes["added"] += 1
            entry = replace(entry, id=ids.claim(entry.id), number=next(numbers), added=at)
            entry = replace(entry, labelled=entry.labels_key and at)
        else:
            is_lost = key in lost and key not in changed.entries
            if not (is_lost or _may_change(earlier, entry)):
                outcomes["duplicate"] += 1
                continue
            is_reread, known_labels = earlier.content_key != key, earlier.labels_key
            if stored := changed.held(key):
                before = stored.labelled
                if is_reread:
                    before = _on_new_words(before, labelled, placer)
                    known_labels = labels_key(before)
                labelled = _combined(before, labelled, placer)
            checksum = earlier.scan_checksum or entry.scan_checksum
            arrival = Arrival(labelled, earlier.file, checksum, stored.result if stored else None)
            entry = _following(earlier, arrival.entry(), at)
            has_same_labels = entry.labels_key == known_labels
            if is_lost:
                outcomes["mended"] += 1
                outcomes["labels lost"] += bool(earlier.labels_key and not entry.labels_key)
            else:
                outcomes["duplicate" if has_same_labels else "relabelled"] += 1
                if has_same_labels and entry.has_images == earlier.has_images and not is_reread:
                    continue
        entries[key] = changed.entries[key] = entry
        labelled = replace(labelled, document=replace(labelled.document, id=entry.id))
        changed.hold(key, replace(arrival, labelled=labelled))
    return changed, outcomes


def _store(dataset: Dataset, changed: _Changed, fields: Fields) -> Dataset | None:
    if not changed.entries:
        return None if dataset.has_changed() else dataset.with_entries([], fields)
    served = (one for one in changed.arrivals() if one.result)
    part = dataset.shard_sets.write_part(
        dataset.name,
        (one.labelled for one in changed.arrivals()),
        ((one.labelled.document.id, one.result or "") for one in served),
    )
    entries = [replace(entry, part=part.fingerprint) for entry in changed.entries.values()]
    if (after := dataset.with_entries(entries, fields)) is None:
        # On S3, a swap whose answer was lost looks like a lost race once another has followed it.
        stands = dataset.reopened().find("id", [entries[0].id]).get(entries[0].id)
        if stands and part.fingerprint in (stands.part, *stands.earlier_parts):
            return dataset.reopened()
        remove_tree(part.folder)
    return after


def _following(earlier: Entry, later: Entry, at: str) -> Entry:
    """The entry of a document that is written again."""
    labelled = earlier.labelled if later.labels_key == earlier.labels_key else at
    return replace(
        later,
        id=earlier.id,
        number=earlier.number,
        added=earlier.added,
        labelled=later.labels_key and labelled,
        served=earlier.served,
        earlier_parts=tuple(filter(None, (*earlier.earlier_parts, earlier.part))),
    )


def _may_change(earlier: Entry, later: Entry) -> bool:
    brings_labels = later.labels_key not in (None, earlier.labels_key)
    is_reread = later.content_key != earlier.content_key
    return brings_labels or is_reread or (later.has_images and not earlier.has_images)


def _replaced(
    dataset: Dataset, arrived: Sequence[Entry], arrivals: Spool[Arrival], known: Mapping[str, Entry]
) -> dict[str, Entry]:
    """By their new content keys. One that also arrives as it was read before stays."""
    pairs = zip(arrived, arrivals, strict=True)
    keys = {one.replaces: entry.content_key for entry, one in pairs if one.replaces}
    found = dataset.find("id", keys).values()
    return {keys[one.id]: one for one in found if one.content_key not in known}


def _on_new_words(
    stored: LabelledDocument, later: LabelledDocument, placer: Placer
) -> LabelledDocument:
    moved = carried(stored, later.document)
    bare = replace(LabelledDocument.without_labels(later.document), fields=stored.fields)
    return with_field_tags(moved or bare, placer)[0]


def _fetch_those_that_may_change(
    dataset: Dataset, stored: Mapping[str, Entry], arrived: Sequence[Entry], into: _Changed
) -> set[str]:
    """Gives the content keys of those whose part is damaged, and fetches what is left of them."""
    again = [(stored[one.content_key], one) for one in arrived if one.content_key in stored]
    damaged = {part for part in {one.part for one, _ in again} if not dataset.is_whole(part)}
    wanted = defaultdict[str, dict[str, Entry]](dict)
    for earlier, later in again:
        if earlier.part in damaged or _may_change(earlier, later):
            wanted[earlier.part][earlier.id] = replace(earlier, content_key=later.content_key)
    for name, own in wanted.items():
        part = ShardSet.salvaged(dataset.folder / name) if name in damaged else dataset.part(name)
        results = {one: result for one, result in part.results() if one in own} if part else {}
        for labelled in part.labelled_documents(ids=own) if part else ():
            if entry := own.get(labelled.document.id):
                into.hold(entry.content_key, Arrival(labelled, "", None, results.get(entry.id)))
    return {later.content_key for earlier, later in again if earlier.part in damaged}


def _combined(
    earlier: LabelledDocument, later: LabelledDocument, placer: Placer
) -> LabelledDocument:
    """Annotations and corrections replace all earlier labels; a CSV, those of its own columns."""
    chosen = later if later.has_labels else earlier
    if later.fields and not later.marked:
        is_annotated = not later.fields.keys() >= set(labels_of(later.tags))
        chosen, values = later if is_annotated else earlier, {**earlier.fields, **later.fields}
        marked = tuple(name for name in chosen.marked if values[name] == earlier.fields[name])
        chosen = replace(chosen, fields=values, marked=marked)
        chosen, _ = with_field_tags(chosen, placer)
    images = earlier.document.images or later.document.images
    return replace(chosen, document=replace(chosen.document, images=images))


class _UniqueIds:
    """Different documents of one name become scan, scan~2 and so on."""

    def __init__(self, dataset: Dataset, names: Iterable[str]) -> None:
        self._dataset, self._asked = dataset, set(names)
        self._taken = set(dataset.find("id", self._asked))
        self._numbers: dict[str, Iterator[int]] = {}
        # Trying each number in turn would cost as much as a large dataset has of one name.
        self._first = dataset.contents.arrivals + 1 if dataset.contents.index else 2

    def claim(self, name: str) -> str:
        unique = name
        while self._is_taken(unique):
            unique = f"{name}~{next(self._numbers.setdefault(name, count(self._first)))}"
        self._taken.add(unique)
        return unique

    def _is_taken(self, name: str) -> bool:
        if name in self._taken or name in self._asked:
            return name in self._taken
        return bool(self._dataset.find("id", [name]))
