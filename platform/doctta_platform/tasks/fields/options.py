"""A field's possible values in one document, ranked by the tagger's scores."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice, permutations

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document
from doctta_platform.documents.numbers import gap_between, number_goes_on
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.documents.values.checks import checked
from doctta_platform.specs.fields import FieldSettings, FieldType
from doctta_platform.tasks.fields.scoring import plain_text
from doctta_platform.tasks.tag_scores import TagScores

_LONGEST: dict[FieldType, int] = {"text": 48, "date": 10, "amount": 8}
"""In words. The tags' own entities may be longer."""
_SEEDS = 24
"""Spans are looked for around this many of the likeliest words."""
_MOST_READ = 300
_MOST_PLACES = 12
_CROWDING = 2.0
"""The weight of how rarely the source's values run on into other text."""
_CENTS = re.compile(r"[.,] ?\d\d?(?!\d)")
_ANOTHER_CELL = 1.5
"""A gap, in word heights."""
_VALID = 4.0
"""What it is worth, in nats, to be an IBAN, to match the pattern or to be a known value."""
_SLIP = 3.0
"""What it costs, in nats, to take a word's B- for I- or the other way round."""


@dataclass(frozen=True)
class Option:
    """One value."""

    places: tuple[Entity, ...]
    """Where it is written, the likeliest first."""
    scores: tuple[float, ...]
    """Each place's log odds."""

    @cached_property
    def score(self) -> float:
        """Copies add up."""
        return float(np.logaddexp.reduce(self.scores))

    def raised_by(self, bonus: float) -> "Option":
        return Option(self.places, tuple(score + float(bonus) for score in self.scores))

    def without(self, taken: set[int]) -> "Option | None":
        pairs = zip(self.places, self.scores, strict=True)
        free = [pair for pair in pairs if taken.isdisjoint(pair[0].words)]
        return Option(*zip(*free, strict=True)) if free else None


class Options:
    def __init__(
        self,
        scores: TagScores,
        label: str,
        field: FieldSettings,
        alone: tuple[float, float] = (0, 0),
        cents: float = 0,
    ) -> None:
        """`alone` and `cents` are the field's habits, as `FieldDecoding` has them."""
        assert scores.parts
        self._scores, self._label, self._field = scores, label, field
        self._document, self._order = scores.parts.document, scores.order
        self._place_of = {word: place for place, word in enumerate(scores.order)}
        self._goes_on = cache(number_goes_on(self._document, scores.order, field.type == "amount"))
        self._crowding = [_CROWDING * _cost_of_breaking(one) for one in alone]
        self._no_cents = _cost_of_breaking(cents)
        self._runs_on = cache(partial(text_runs_on, self._document, scores.order))
        odds = scores.log_odds(label)
        self._begins, self._inside = np.logaddexp(odds, odds[:, ::-1] - _SLIP).T

    def ranked(self) -> list[Option]:
        """The best first. A place has one reading, so a value's own parts are not its rivals."""
        found: dict[Hashable, list[tuple[Entity, float]]] = {}
        taken, places = set[int](), 0
        for score, words in self._spans:
            if taken.isdisjoint(words) and (meaning := self.meaning(words)) is not None:
                found.setdefault(meaning, []).append((Entity(self._label, words), score))
                taken.update(words)
                if (places := places + 1) == _MOST_PLACES:
                    break
        options = (Option(*zip(*copies, strict=True)) for copies in found.values())
        return sorted(options, key=lambda option: -option.score)

    def chance_of_its_edges(self, place: Entity) -> float:
        """Against the runs that overlap it and mean something else, such as one line fewer."""
        own, meaning = set(place.words), self.meaning(place.words)
        score = next(score for score, words in self._spans if words == place.words)
        near = (one for one in self._spans if not own.isdisjoint(one[1]))
        likest = islice(near, _MOST_PLACES)
        rivals = [other for other, words in likest if self.meaning(words) not in (None, meaning)]
        return float(np.exp(score - np.logaddexp.reduce([score, *rivals])))

    def whole(self, entity: Entity) -> Entity:
        """With the rest of any number that it cuts."""
        first, last = (self._place_of[entity.words[end]] for end in (0, -1))
        before, after = list[int](), list[int]()
        while self._goes_on(first := first - 1):
            before.insert(0, self._order[first])
        while self._goes_on(last):
            after.append(self._order[last := last + 1])
        return Entity(entity.label, (*before, *entity.words, *after))

    def trimmed(self, entity: Entity) -> Entity:
        """Without the cells at its ends that a date or an amount reads the same without."""
        words = entity.words
        for cut in range(1, len(words)) if self._field.type != "text" else ():
            if gap_between(self._document, *words[cut - 1 : cut + 1]) > _ANOTHER_CELL:
                for rest, left_out in permutations((words[:cut], words[cut:])):
                    # An amount's currency may stand apart.
                    is_idle = (
                        self._field.type == "date" or self._document.text_of(left_out).islower()
                    )
                    if is_idle and self.meaning(rest) == self.meaning(words):
                        return self.trimmed(Entity(entity.label, rest))
        return entity

    def meaning(self, words: tuple[int, ...]) -> Hashable | None:
        text = self._document.text_of(words)
        if self._field.type == "text":
            return plain_text(text) if any(map(str.isalnum, text)) else None
        return next(iter(readings(text, self._field)), None)

    @cached_property
    def _spans(self) -> list[tuple[float, tuple[int, ...]]]:
        """The best first: runs of words, and the tags' own entities, whose lines may be apart."""
        own = (self.whole(one).words for one in self._scores.entities if one.label == self._label)
        spans = [(self._score(words), words) for words in own]
        starts, stops, scores = self._runs()
        pages = self._document.word_pages
        for index in np.argsort(-scores, kind="stable")[:_MOST_READ]:
            start, stop = starts[index], stops[index]
            words = tuple(self._order[start:stop])
            cuts_a_number = self._goes_on(start - 1) or self._goes_on(stop - 1)
            if not cuts_a_number and pages[words[0]] == pages[words[-1]]:
                spans.append((float(scores[index]), words))
        spans = [(score + self._cost_of_habits(words), words) for score, words in spans]
        return sorted(spans, key=lambda span: -span[0])

    def _cost_of_habits(self, words: tuple[int, ...]) -> float:
        """A name that usually has its line is seldom half of one, nor is a price a bare number."""
        is_bare = self._no_cents and not has_cents(self._document.text_of(words))
        ends = self._place_of[words[0]] - 1, self._place_of[words[-1]]
        return (
            self._cost_of_checks(words)
            + self._no_cents * is_bare
            + sum(
                cost
                for cost, end in zip(self._crowding, ends, strict=True)
                if cost and self._runs_on(end)
            )
        )

    def _cost_of_checks(self, words: tuple[int, ...]) -> float:
        if not self._field.is_checked:
            return 0
        is_valid = not checked(self._document.text_of(words), self._field).doubt
        return _VALID if is_valid else 0

    def _runs(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        count, longest = len(self._order), _LONGEST[self._field.type]
        seeds = np.argsort(-np.maximum(self._begins, self._inside), kind="stable")[:_SEEDS]
        near = np.unique(seeds[:, None] - np.arange(longest))
        starts = np.repeat(near[near >= 0], longest)
        stops = starts + np.tile(np.arange(1, longest + 1), len(starts) // longest)
        starts, stops = starts[stops <= count], stops[stops <= count]
        sums = np.append(0, self._inside.cumsum())
        return starts, stops, self._begins[starts] + sums[stops] - sums[starts + 1]

    def _score(self, words: tuple[int, ...]) -> float:
        first, *rest = (self._place_of[word] for word in words)
        return float(self._begins[first] + self._inside[rest].sum())


def _cost_of_breaking(habit: float) -> float:
    """In nats, and nothing unless most values keep it."""
    return min(float(np.log(2 * (1 - habit) + 1e-3)), 0)


def has_cents(amount: str) -> bool:
    return bool(_CENTS.search(amount))


def text_runs_on(document: Document, order: Sequence[int], place: int) -> bool:
    """Whether a word or a number follows this place within a space, other than after a key."""
    if not 0 <= place < len(order) - 1 or document.words[order[place]].strip().endswith((":", "#")):
        return False
    is_near = gap_between(document, order[place], order[place + 1]) <= 1
    return is_near and any(map(str.isalnum, document.words[order[place + 1]]))
