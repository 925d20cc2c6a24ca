"""A file that a dataset has already, though it now reads as other words.

Our readers improve, and `--ocr always` reads a page anew. The new words then take the place of the
old, under the same id and with the same labels. Likeness proves nothing, since two invoices of one
template share most of their words: it takes the same bytes, pictures or words.
"""

import hashlib
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from doctta_platform.data.merging import Arrival
from doctta_platform.documents.carrying import carried
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.identity import content_key, text_key
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.text import text_document
from doctta_platform.errors import UserError
from doctta_platform.readers.formats import mail
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.source import Source
from doctta_platform.store.datasets import Dataset, Entry

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_MOST_NAMESAKES = 20
_SMALL_DATASET = 1000
_MOST_NAMED = 5
_JPEG_NOISE = 48
"""In levels of grey."""

_REPLACED = "Read anew, under the same id and with the same labels"
_KEPT = "Left as they were read before, since their labels do not fit today's words"
_UNSURE = (
    "Added, but they may be documents that an earlier release read differently; if so, remove one"
    " of each pair with `data remove`"
)
_IN_PARTS = (
    "Now read whole; an earlier release stored each of their files as a document, so remove the"
    " later parts with `data remove`"
)


@dataclass(frozen=True)
class _Leads:
    """The stored documents that an arrival may be."""

    certain: Entry | None
    namesakes: list[Entry]
    is_our_reading: bool
    """Another engine's words for the same picture are another document."""
    is_without_ocr: bool


@dataclass
class Rereading:
    """It sees each arrival with its source, and then fetches all that they may be in one pass."""

    dataset: Dataset
    fetch: Callable[[Iterable[Path]], None]
    """Brings here the files from S3 that were read on another machine."""
    _leads: dict[str, _Leads] = field(default_factory=dict)
    """By the arrival's content key."""
    _told: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    def watched(self, arrival: Arrival, source: Source) -> Arrival:
        if not self.dataset.totals.documents:
            return arrival
        document, is_without_ocr = arrival.labelled.document, source.options.ocr == "never"
        namesakes = self._namesakes(arrival)
        if any(one.is_text for one in namesakes):
            self.fetch([source.file])
        certain = self.dataset.with_scan(arrival.scan_checksum) or self._as_text(arrival, source)
        # Finding a renamed file means reading every entry, which only a small dataset can afford.
        if not certain and _is_a_scan(arrival.file) and (is_without_ocr or self._is_small):
            certain = self._by_pictures.get(_key_of_pictures(document))
        namesakes = [] if certain or not document.pages else namesakes
        if (certain or namesakes) and not self.dataset.find(
            "content_key", [key := content_key(document)]
        ):
            is_ours = _is_a_scan(arrival.file) or source.pages_by_ocr > 0
            self._leads[key] = _Leads(certain, namesakes, is_ours, is_without_ocr)
        return arrival

    def recognised(self, arrivals: Spool[Arrival]) -> Spool[Arrival]:
        """Each as it came, or marked as replacing a stored document, or as that document itself."""
        if not self._leads:
            return arrivals
        entries = (e for one in self._leads.values() for e in (one.certain, *one.namesakes) if e)
        spool, successors = Spool[LabelledDocument](), dict[str, str]()
        fetched = self.dataset.documents({entry.id for entry in entries}, images=True)
        places = {one.document.id: spool.append(one) for one in fetched}

        def recognise(arrival: Arrival) -> Arrival:
            leads = self._leads.get(key := content_key(arrival.labelled.document))
            entry = leads and (
                leads.certain or self._among(leads, arrival, lambda name: spool[places[name]])
            )
            if not (leads and entry) or successors.setdefault(entry.id, key) != key:
                return arrival
            # Neither OCR's words nor those that a served result refers to are given up.
            stays = entry.served or bool(leads.is_without_ocr and entry.scan_checksum)
            return self._as_successor(arrival, spool[places[entry.id]], stays)

        return Spool(enumerate(map(recognise, arrivals)))

    def describe(self) -> Iterator[str]:
        for what, names in self._told.items():
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            yield f"{what}: {', '.join(islice(names, _MOST_NAMED))}{more}"

    def _as_successor(self, arrival: Arrival, stored: LabelledDocument, stays: bool) -> Arrival:
        labelled, name = arrival.labelled, stored.document.id
        is_annotated = labelled.has_labels and not labelled.fields
        if is_annotated or not (stays or carried(stored, labelled.document) is None):
            self._told[_REPLACED][name] = None
            return replace(arrival, replaces=name)
        if not stays:
            self._told[_KEPT][name] = None
        bare = LabelledDocument.without_labels(stored.document)
        return replace(arrival, labelled=replace(bare, fields=labelled.fields))

    def _among(
        self, leads: _Leads, arrival: Arrival, stored: Callable[[str], LabelledDocument]
    ) -> Entry | None:
        document, name, suspect = arrival.labelled.document, PurePath(arrival.file).name, None
        for entry in leads.namesakes:
            earlier, is_same_file = stored(entry.id).document, PurePath(entry.file).name == name
            if leads.is_our_reading and _look_the_same(earlier, document):
                return entry
            if is_same_file and not leads.is_our_reading:
                if entry.id == document.id and entry.text_key == text_key(document):
                    return entry
                if entry.id != document.id and _begins(earlier, document):
                    self._told[_IN_PARTS][document.id] = None
                    return entry
            # Two scans with other bytes and other pictures are known to be two documents.
            are_two = entry.scan_checksum and arrival.scan_checksum
            if not (suspect or are_two) and _share_most_words(earlier, document):
                suspect = entry.id
        if suspect:
            self._told[_UNSURE][f"{name} (like {suspect})"] = None
        return None

    def _as_text(self, arrival: Arrival, source: Source) -> Entry | None:
        """An email used to be stored as the text of its file."""
        document = arrival.labelled.document
        has_heading = {"From", "Subject", "From:", "Subject:"}.intersection(document.words)
        if not has_heading or _is_a_scan(arrival.file) or document.id != source.file.stem:
            return None
        try:
            if not mail.recognises(source):
                return None
            key = content_key(text_document(document.id, source.text))
        except UserError:
            return None
        entry = self.dataset.find("content_key", [key]).get(key)
        return entry if entry and self.dataset.is_whole(entry.part) else None

    def _namesakes(self, arrival: Arrival) -> list[Entry]:
        """Those that an earlier release stored as `scan`, `scan~2` and so on."""
        own, found = arrival.labelled.document.id, []
        for name in dict.fromkeys([own, _UPLOAD_PREFIX.sub("", own), PurePath(arrival.file).stem]):
            for number in count(1):
                taken = name if number == 1 else f"{name}~{number}"
                # Only an earlier release's entries have no time of arrival.
                if not (entry := self.dataset.find("id", [taken]).get(taken)) or entry.added:
                    break
                found += [entry] * self.dataset.is_whole(entry.part)
        return sorted(found, key=lambda one: one.file != arrival.file)[:_MOST_NAMESAKES]

    @property
    def _is_small(self) -> bool:
        return self.dataset.totals.documents <= _SMALL_DATASET

    @cached_property
    def _by_pictures(self) -> dict[str, Entry]:
        """The scans that an earlier release stored without a checksum, under `--ocr never`."""
        entries = {
            one.id: one
            for one in self.dataset.entries
            if not (one.added or one.scan_checksum) and _is_a_scan(one.file)
            if one.has_images and self.dataset.is_whole(one.part)
        }
        stored = (one.document for one in self.dataset.documents(set(entries), images=True))
        # A blank page looks like any other.
        return {_key_of_pictures(one): entries[one.id] for one in stored if one.words}


def _key_of_pictures(document: Document) -> str:
    return hashlib.sha256(b"".join(document.images)).hexdigest()


def _is_a_scan(file: str) -> bool:
    return file.lower().endswith(SCAN_SUFFIXES)


def _look_the_same(one: Document, other: Document) -> bool:
    def greys(image: bytes) -> NDArray[np.int16]:
        return np.asarray(Image.open(io.BytesIO(image)).convert("L"), np.int16)

    if not one.images or len(one.images) != len(other.images):
        return False
    pairs = (map(greys, pair) for pair in zip(one.images, other.images, strict=True))
    return all(a.shape == b.shape and np.abs(a - b).max() <= _JPEG_NOISE for a, b in pairs)


def _begins(part: Document, whole: Document) -> bool:
    size = len(part.words)
    return size > 0 and (part.words, part.word_pages) == (
        whole.words[:size],
        whole.word_pages[:size],
    )


def _share_most_words(one: Document, other: Document) -> bool:
    shared = Counter(one.words) & Counter(other.words)
    return 2 * shared.total() >= min(len(one.words), len(other.words))
