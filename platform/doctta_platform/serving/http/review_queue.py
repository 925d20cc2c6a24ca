"""Which of a dataset's documents a clerk should check next. All that it keeps is in memory."""

import asyncio
import heapq
import json
import time
import zlib
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from doctta_platform.documents.document import Document
from doctta_platform.errors import DamagedError
from doctta_platform.reports.readout import Readout
from doctta_platform.selection.pages import Doubt, most_worth_checking
from doctta_platform.serving.messages import Served
from doctta_platform.store.datasets import Dataset, Entry

_NEWEST, _SHORTLIST, _LISTED = 500, 200, 50
_READ_AT_ONCE, _READING_SECONDS = 64, 2
_MOST_KEPT, _MOST_WORDS = 50_000, 200
_DOUBT_OF_A_FLAG = 0.5
_SEAT_SECONDS, _MOST_SEATS = 600, 10_000

Read = Callable[[Document], Awaitable[Readout | None]]
"""None for a document that the model cannot read."""


@dataclass(frozen=True)
class Waiting:
    document: str
    pages: int
    flagged: int
    """How many of its fields and rows are."""
    open_elsewhere: bool


@dataclass(frozen=True)
class Queue:
    model: str
    version: int | None
    dataset: str
    waiting: int
    """All the documents without labels."""
    unread: int
    """Those that are still to be ranked. Each request ranks some more."""
    documents: list[Waiting]
    """The most useful first."""
    corrected: int
    last_corrected: list[str]


@dataclass(frozen=True)
class _Glance:
    """It has no text, so an erased document leaves nothing here."""

    vocabulary: "array[int]"
    doubt: float
    flagged: int
    is_readable: bool

    @classmethod
    def of(cls, document: Document, readout: Readout | None) -> "_Glance":
        words = list(dict.fromkeys(word.lower() for word in document.words))[:_MOST_WORDS]
        vocabulary = array("I", (zlib.crc32(word.encode(errors="replace")) for word in words))
        if readout is None:
            return cls(vocabulary, 0, 0, is_readable=False)
        rows = [row for table in readout.tables for row in table.rows]
        reasons = [one.reason for one in readout.fields] + [one.reason for one in readout.tables]
        flagged = sum(map(bool, reasons + [one.reason for one in rows]))
        groups = [*(field.values for field in readout.fields), *(row.cells for row in rows)]
        sure = ([one.confidence for one in group if one.confidence is not None] for group in groups)
        doubt = sum(1 - min(own, default=1) for own in sure) + _DOUBT_OF_A_FLAG * flagged
        return cls(vocabulary, doubt, flagged, is_readable=True)

    def as_doubt(self, name: str) -> Doubt:
        return Doubt(name, 0, self.doubt, frozenset(map(str, self.vocabulary)))


class Seats:
    """The document that each browser tab has open, so that two clerks seldom start on one."""

    def __init__(self) -> None:
        self._open: OrderedDict[tuple[str, str], tuple[str, str, float]] = OrderedDict()

    def taken(self, tenant: str, dataset: str, but_by: str) -> set[str]:
        now = time.monotonic()
        return {
            document
            for (own, seat), (its, document, until) in self._open.items()
            if (own, its) == (tenant, dataset) and seat != but_by and until > now
        }

    def take(self, tenant: str, dataset: str, document: str, seat: str) -> bool:
        """False if another has it."""
        self._open.pop((tenant, seat), None)
        is_free = document not in self.taken(tenant, dataset, seat)
        if is_free and seat:
            self._open[tenant, seat] = dataset, document, time.monotonic() + _SEAT_SECONDS
        if len(self._open) > _MOST_SEATS:
            self._open.popitem(last=False)
        return is_free


class ReviewQueues:
    def __init__(self) -> None:
        self.seats = Seats()
        self._glances: OrderedDict[tuple[str, ...], _Glance] = OrderedDict()
        self._turn_of = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def queue(self, served: Served, dataset: Dataset, read: Read, seat: str) -> Queue:
        entries = await asyncio.to_thread(lambda: dataset.entries)
        waiting = [one for one in entries if one.words and not one.labels_key]
        corrected = sorted((one for one in entries if one.labels_key), key=_when_labelled)
        newest, latest = waiting[-_NEWEST:][::-1], corrected[-_LISTED:][::-1]
        # In turn, so that several clerks do not have the same documents read.
        async with self._turn_of[served.tenant]:
            await self._glance_at(served, dataset, latest, None)
            await self._glance_at(served, dataset, newest, read)
        known, checked = self._known(served, newest), self._known(served, latest)
        order = await asyncio.to_thread(_most_useful, known, checked)
        taken = self.seats.taken(served.tenant, dataset.name, seat)
        pages = {one.id: one.pages for one in newest}
        return Queue(
            model=served.predictor.name,
            version=served.predictor.version,
            dataset=dataset.name,
            waiting=len(waiting),
            unread=len(newest) - len(known),
            documents=[Waiting(one, pages[one], known[one].flagged, one in taken) for one in order],
            corrected=len(corrected),
            last_corrected=[one.id for one in latest],
        )

    async def _glance_at(
        self, served: Served, dataset: Dataset, entries: Sequence[Entry], read: Read | None
    ) -> None:
        """At those that are not known yet, and for so long only that the clerk need not wait."""
        unknown = [one for one in entries if _key(served, one) not in self._glances]
        wanted = unknown[:_READ_AT_ONCE]
        images = bool(read) and served.predictor.config.kind.needs_images
        documents, served_by = await asyncio.to_thread(_fetched, dataset, wanted, images)
        until, model = time.monotonic() + _READING_SECONDS, served.predictor.name
        for entry in wanted:
            if not (document := documents.get(entry.id)):
                glance = _Glance(array("I"), 0, 0, is_readable=False)
            elif served_by.get(entry.id, model) != model:
                # It would come first, as this model can make least of it.
                glance = _Glance.of(document, Readout([], []))
            else:
                glance = _Glance.of(document, await read(document) if read else None)
            self._glances[_key(served, entry)] = glance
            if len(self._glances) > _MOST_KEPT:
                self._glances.popitem(last=False)
            if time.monotonic() > until:
                break

    def _known(self, served: Served, entries: Sequence[Entry]) -> dict[str, _Glance]:
        found = ((one.id, self._glances.get(_key(served, one))) for one in entries)
        return {name: glance for name, glance in found if glance}


def _fetched(
    dataset: Dataset, entries: Sequence[Entry], images: bool
) -> tuple[dict[str, Document], dict[str, str]]:
    """By id, those that are not damaged, and the model that served each one that was kept."""
    documents, served_by = dict[str, Document](), dict[str, str]()
    for part in {entry.part for entry in entries}:
        ids = {entry.id for entry in entries if entry.part == part}
        with suppress(DamagedError):
            documents |= {one.document.id: one.document for one in dataset.documents(ids, images)}
            served_by |= {name: json.loads(one)["model"] for name, one in dataset.results(ids)}
    return documents, served_by


def _most_useful(waiting: dict[str, _Glance], checked: dict[str, _Glance]) -> list[str]:
    readable = (name for name, one in waiting.items() if one.is_readable)
    shortlist = heapq.nlargest(_SHORTLIST, readable, lambda name: waiting[name].doubt)
    doubts = [waiting[name].as_doubt(name) for name in shortlist]
    settled = [one.as_doubt(name) for name, one in checked.items()]
    return [one.document for one in most_worth_checking(doubts, _LISTED, settled)]


def _key(served: Served, entry: Entry) -> tuple[str, ...]:
    """A labelled document is not read by the model, so its glance suits any version.

    A damaged one lies in another part once it is mended.
    """
    return served.tenant, "" if entry.labels_key else served.manifest, entry.content_key, entry.part


def _when_labelled(entry: Entry) -> str:
    return entry.labelled or ""
