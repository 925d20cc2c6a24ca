"""What all of a template's documents say of which slot holds which field."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from doctta_platform.templates.evidence import Signs
from doctta_platform.templates.grouping import NO_TEMPLATE
from doctta_platform.templates.shortlists import Shortlist, Slot

Logs = Mapping[str, NDArray[np.float64]]
"""For each field, as `Shortlist.logs`."""

_LEAST = 0.01


def _sums() -> defaultdict[str, float]:
    return defaultdict(float)


@dataclass
class Votes:
    documents: Counter[int] = field(default_factory=Counter)
    members: Counter[Slot] = field(default_factory=Counter)
    for_slot: dict[Slot, dict[str, float]] = field(default_factory=lambda: defaultdict(_sums))
    for_absence: dict[int, dict[str, float]] = field(default_factory=lambda: defaultdict(_sums))
    for_tagger: dict[int, dict[str, float]] = field(default_factory=lambda: defaultdict(_sums))

    @classmethod
    def of(cls, documents: Iterable[tuple[Shortlist, Logs]]) -> "Votes":
        votes = cls()
        for shortlist, logs in documents:
            votes.documents[shortlist.template] += 1
            votes.members.update(shortlist.members)
            for name, entries in shortlist.entries.items():
                *chances, absent = np.exp(logs[name]).tolist()
                votes.for_absence[shortlist.template][name] += absent
                votes.for_tagger[shortlist.template][name] += shortlist.tagged[name].max()
                for entry, chance in zip(entries, chances, strict=True):
                    for slot in entry.slots:
                        votes.for_slot[slot][name] += chance
        return votes

    @classmethod
    def sum(cls, parts: Iterable["Votes"]) -> "Votes":
        votes = cls()
        for part in parts:
            votes.documents.update(part.documents)
            votes.members.update(part.members)
            for slot, own in part.for_slot.items():
                _add(votes.for_slot[slot], own)
            for template, own in part.for_absence.items():
                _add(votes.for_absence[template], own)
                _add(votes.for_tagger[template], part.for_tagger[template])
        return votes

    def support(self, slot: Slot, name: str) -> float:
        """From 0 to 1. It is high if the slot is on every document, once, and holds the field."""
        room = (self.members[slot] * self.documents[slot.template]) ** 0.5
        return float(self.for_slot[slot].get(name, 0) / room)

    def signs(self, shortlist: Shortlist, name: str) -> Signs:
        template, entries = shortlist.template, shortlist.entries[name]
        count, has_template = self.documents[template], template != NO_TEMPLATE
        supports = [[self.support(slot, name) for slot in one.slots] or [0] for one in entries]
        supports.append([self.for_absence[template][name] / count])
        best, mean = np.log(np.array([(max(one), np.mean(one)) for one in supports]).T + _LEAST)
        is_absent = np.append(np.zeros(len(entries)), 1)
        # A tagger that is sure of a field all through the pile is at home there.
        at_home = (self.for_tagger[template][name] / count) ** 2
        return {
            "own chance": shortlist.logs[name],
            "best slot": best * has_template,
            "all its slots": mean * has_template,
            "slot, with no template": best * (not has_template),
            "a tagger at home": shortlist.tagged[name] * at_home,
            "absent": is_absent,
            "absent from a template": is_absent * has_template,
        }


def _add(sums: dict[str, float], more: Mapping[str, float]) -> None:
    for name, value in more.items():
        sums[name] += value
