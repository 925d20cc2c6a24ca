"""From a matching to its summary: each large template, with its surest document."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.grouping import NO_TEMPLATE
from doctta_platform.templates.matching import Matching, assigned
from doctta_platform.templates.shortlists import ON_THE_PAGE, Shortlist, Slot
from doctta_platform.templates.summary import PileSummary, SlotSummary, TemplateSummary
from doctta_platform.templates.votes import Votes

_MOST_SHOWN = 12
_MOST_OTHER_SLOTS = 20


@dataclass
class _Tally:
    sure: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    best: tuple[float, str] = (-1.0, "")
    example: tuple[Shortlist, Prediction] | None = None


def summarise(matching: Matching, gather: Callable[[Any], list[Any]], note: str) -> PileSummary:
    votes = matching.rounds[-1]
    sizes = Counter({n: size for n, size in sorted(votes.documents.items()) if n != NO_TEMPLATE})
    tallies = {number: _Tally() for number, _ in sizes.most_common(_MOST_SHOWN)}
    for shortlist in matching.shortlists:
        if tally := tallies.get(shortlist.template):
            found = assigned(shortlist, matching.logs(shortlist))
            sure = {e.label: p for e, p in zip(found.entities, found.confidences, strict=True)}
            for name, chance in sure.items():
                tally.sure[name] += chance / sizes[shortlist.template]
            if (merit := (round(sum(sure.values()), 4), found.id)) > tally.best:
                tally.best, tally.example = merit, (shortlist, found)
    everyones = gather(tallies)
    templates = [_template([one[number] for one in everyones], votes) for number in tallies]
    loose = votes.documents[NO_TEMPLATE]
    return PileSummary(templates, len(sizes), votes.documents.total(), loose, note)


def _template(tallies: Sequence[_Tally], votes: Votes) -> TemplateSummary:
    example = max(tallies, key=lambda tally: tally.best).example
    assert example
    shortlist, found = example
    slots, count = [], votes.documents[shortlist.template]
    for name, entries in shortlist.entries.items():
        chosen = (entry for one in found.entities for entry in entries if entry.entity == one)
        if entry := next(chosen, None):
            sure = round(sum(tally.sure.get(name, 0) for tally in tallies), 3)
            slots.append(SlotSummary(*_name_of(entry.named_by), name, sure, entry.entity))
    taken = {word for entity in found.entities for word in entity.words}
    others = [
        SlotSummary(*_name_of(slot), None, None, entity)
        for entity, slot in shortlist.filled
        if taken.isdisjoint(entity.words) and count / 2 <= votes.members[slot] <= 3 * count
    ]
    distinct = {(one.key, one.side): one for one in reversed(others)}
    return TemplateSummary(count, found.id, slots + [*distinct.values()][::-1][:_MOST_OTHER_SLOTS])


def _name_of(slot: Slot | None) -> tuple[str, str]:
    return (slot.key, slot.side) if slot else ("", ON_THE_PAGE)
