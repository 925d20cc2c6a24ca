"""A document's likeliest candidates for each field, and the slots that they stand in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.field_tags.page import Page
from doctta_platform.documents.tables.reading import Cell
from doctta_platform.documents.tags import Entity
from doctta_platform.templates.appearance import FILLING
from doctta_platform.templates.candidates import SIDES, Candidate
from doctta_platform.templates.evidence import TAGGERS_CHOICE, Evidence, Signs

_LENGTH = 30
_MOST_FILLED = 100
_NEAR = 0.5
_COLUMN, _ROW = 100, 50
"""Of the grid that places a value with no key, in thousandths of the page."""
ON_THE_PAGE = "page"


class Slot(NamedTuple):
    """A place in a template, which each of its documents may fill."""

    template: int
    side: str
    """Where its key stands, or `ON_THE_PAGE`."""
    key: str
    steps: int
    form: tuple[object, ...]
    """What tells apart the candidates of one cell, such as the two dates of a range."""


@dataclass(frozen=True)
class Entry:
    entity: Entity
    tokens: frozenset[int]
    value: int
    """Equal for copies."""
    slots: tuple[Slot, ...]
    named_by: Slot | None
    """The one whose key is nearest."""


@dataclass(frozen=True)
class Shortlist:
    id: str
    template: int
    entries: dict[str, list[Entry]]
    logs: dict[str, NDArray[np.float64]]
    """The log of each entry's chance, and last that of the field being absent."""
    tagged: dict[str, NDArray[np.float64]]
    """The same way, how sure the tagger is of the one that it would choose."""
    members: Counter[Slot]
    """How many of all the document's candidates each slot has."""
    filled: list[tuple[Entity, Slot]]
    """Whole runs of filled-in words that have a key, whatever they are."""
    rows: Sequence[Sequence[Cell]] = ()

    @classmethod
    def of(
        cls, page: Page, template: int, evidence: Evidence, weights: Mapping[str, float]
    ) -> "Shortlist":
        seen, slots = evidence.seen, _slots(page, template, evidence)
        entries, logs, tagged, named = {}, {}, {}, list(map(_nearest, seen.candidates, slots))
        for name, rows in evidence.rows.items():
            chances = log_chances(evidence.signs[name], weights)
            best = np.argsort(-chances[:-1], kind="stable")[:_LENGTH]
            logs[name] = chances[[*best, -1]]
            tagged[name] = evidence.signs[name][TAGGERS_CHOICE][[*best, -1]]
            places = ((n, seen.candidates[n].place) for n in rows[best])
            entries[name] = [
                Entry(
                    page.entity(name, place),
                    frozenset(place),
                    int(seen.values[n]),
                    slots[n],
                    named[n],
                )
                for n, place in places
            ]
        pairs = zip(seen.candidates, slots, strict=True)
        starts = {(slot, one.place[0]) for one, own in pairs for slot in own}
        is_whole = (seen.trait("what precedes") != FILLING) & (
            seen.trait("what follows") != FILLING
        )
        filled = [
            (page.entity("", seen.candidates[n].place), slot)
            for n in np.flatnonzero(is_whole & (seen.printed == 0))[:_MOST_FILLED]
            if (slot := named[n])
        ]
        members = Counter(slot for slot, _ in starts)
        return cls(page.document.id, template, entries, logs, tagged, members, filled)


def log_chances(signs: Signs, weights: Mapping[str, float]) -> NDArray[np.float64]:
    scores = np.sum([weights[name] * sign for name, sign in signs.items()], axis=0)
    return np.asarray(scores - np.logaddexp.reduce(scores))


def _nearest(candidate: Candidate, slots: tuple[Slot, ...]) -> Slot | None:
    nearness = [key.nearness for key in candidate.keys if key]
    return slots[int(np.argmax(nearness))] if max(nearness, default=0) > _NEAR else None


def _slots(page: Page, template: int, evidence: Evidence) -> list[tuple[Slot, ...]]:
    seen, found = evidence.seen, []
    around = zip(*(seen.trait(f"what {w}").tolist() for w in ("precedes", "follows")), strict=True)
    for one, neighbours in zip(seen.candidates, around, strict=True):
        form = (one.type, *neighbours, one.lines > 1)
        keys = zip(SIDES, one.keys, strict=True)
        own = [Slot(template, side, key.text, key.steps, form) for side, key in keys if key]
        if page.document.pages:
            left, top, _, _ = page.document.boxes[page.tokens[one.place[0]].word]
            where = f"{min(page.cell_of(one.place[0]).page, 1)} {left // _COLUMN} {top // _ROW}"
            own.append(Slot(template, ON_THE_PAGE, where, 0, form))
        found.append(tuple(own))
    return found
