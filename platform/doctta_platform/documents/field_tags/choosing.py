"""Which of each value's candidates to tag, which to leave in doubt, and which are outside."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doctta_platform.documents.field_tags.search import Candidate, Wanted, is_short

_TIE = 0.1
"""A smaller difference of scores decides nothing."""
_COPY = 0.3
"""A place that scores within this of the best may be a copy of the value."""
_ROUNDS = 3


@dataclass(eq=False)
class Choice:
    """Of one value. With candidates and nothing `tagged`, it is ambiguous."""

    wanted: Wanted
    scores: dict[Candidate, float]
    open: list[Candidate] = field(init=False)
    """Those that no other value has won, the best first."""
    tagged: list[Candidate] = field(default_factory=list)
    doubtful: list[Candidate] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.open = sorted(self.scores, key=lambda one: (-self.scores[one], min(one.tokens)))

    def is_within(self, margin: float, place: Candidate) -> bool:
        return place in self.open and self.scores[place] >= self.scores[self.open[0]] - margin

    def leaders(self, margin: float) -> list[Candidate]:
        return [one for one in self.open if self.scores[one] >= self.scores[self.open[0]] - margin]

    def need_of(self, place: Candidate) -> float:
        """How much it would lose without this place. With no other, all that speaks for it."""
        others = (self.scores[one] for one in self.open if one is not place)
        return self.scores[place] - next(others, -_COPY - 2)


class _Claims:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self._by_token: dict[int, list[tuple[Choice, Candidate]]] = {}
        for choice in choices:
            for place in choice.open:
                for token in place.tokens:
                    self._by_token.setdefault(token, []).append((choice, place))

    def rivals(self, choice: Choice, place: Candidate) -> list[tuple[Choice, Candidate]]:
        """The other values that would have some of these tokens, and their places."""
        every = dict.fromkeys(claim for token in place.tokens for claim in self._by_token[token])
        return [
            pair for pair in every if pair[0] is not choice and pair[0].is_within(_COPY, pair[1])
        ]


def choose(choices: Sequence[Choice]) -> None:
    claims = _Claims(choices)
    for _ in range(_ROUNDS):
        lost = [
            (choice, place)
            for choice in choices
            for place in choice.leaders(_COPY)
            if any(_beats(*rival, choice, place) for rival in claims.rivals(choice, place))
        ]
        for choice, place in lost:
            choice.open.remove(place)
        if not lost:
            break
    taken: set[int] = set()
    for choice in choices:
        free = [one for one in choice.leaders(_COPY) if not claims.rivals(choice, one)]
        choice.tagged = _copies(choice, free) if free else []
        if choice.tagged and choice.wanted.repeated:
            # A CSV names a value once, however many rows have it.
            best = choice.tagged[0]
            rows = (one for one in choice.open if _in_one_column(best, one))
            free = [one for one in rows if not claims.rivals(choice, one)]
            choice.tagged += [one for one in free if taken.isdisjoint(one.tokens)]
        taken.update(token for one in choice.tagged for token in one.tokens)
        # A model that is taught to pass over some copies of a total learns to find none.
        everywhere = not choice.wanted.repeated and not all(map(is_short, choice.open))
        unsure = choice.open if everywhere else choice.leaders(_TIE if choice.tagged else _COPY)
        choice.doubtful = [one for one in unsure if one not in choice.tagged]


def _beats(winner: Choice, theirs: Candidate, loser: Choice, own: Candidate) -> bool:
    if own.tokens != theirs.tokens and len(own.text) != len(theirs.text):
        long, short = sorted((own, theirs), key=lambda one: -len(one.text))
        # A postcode cannot take its words from the address, but a poor likeness takes nothing.
        if long.flaw <= short.flaw + _COPY:
            return long is theirs
    return winner.need_of(theirs) > loser.need_of(own) + _TIE


def _copies(choice: Choice, free: list[Candidate]) -> list[Candidate]:
    """The best place and those that say the same; or none, if two that differ are as good."""
    best, repeated = free[0], choice.wanted.repeated

    def is_a_copy(other: Candidate) -> bool:
        if other is best:
            return True
        if repeated and _in_one_column(best, other):
            return True
        # Two long numbers may round to one cell. And a row has each of its values once.
        if choice.wanted.may_differ and other.text != best.text:
            return False
        if repeated:
            return not is_short(best) and not _in_one_row(best, other)
        return not is_short(best) or (best.after_words and best.context[0] == other.context[0])

    close = [one for one in free if choice.scores[one] > choice.scores[best] - _TIE]
    if not all(map(is_a_copy, close)):
        return []
    return [best] if repeated else [one for one in free if is_a_copy(one)]


def _in_one_row(one: Candidate, other: Candidate) -> bool:
    return one.page == other.page and one.box[1] < other.box[3] and other.box[1] < one.box[3]


def _in_one_column(one: Candidate, other: Candidate) -> bool:
    """And alike in it: a total under the column is in no row, and has a key before it."""
    overlaps = one.box[0] < other.box[2] and other.box[0] < one.box[2]
    alike = other.in_a_row if one.in_a_row else one.after_words == other.after_words
    return overlaps and alike and other.flaw <= one.flaw + _COPY and not _in_one_row(one, other)
