"""Which stack of cells is which column."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from doctta_platform.documents.tables.lines import Piece

_BEAM, _MOST_STACKS = 60, 100
_IN_THE_USUAL_ORDER = 0.3


@dataclass(eq=False)
class Stack:
    """Pieces that stand under each other."""

    left: float
    right: float
    by_row: dict[int, list[Piece]] = field(default_factory=dict)
    heading: str = ""

    @property
    def extent(self) -> Piece:
        return Piece((), self.left, self.right)

    def words_of(self, row: int) -> list[int]:
        return [word for piece in self.by_row[row] for word in piece.words]


Assignment = Mapping[str, Stack]


def value_stacks(rows: Sequence[Sequence[Piece]]) -> list[Stack]:
    """Of numbers or dates. The fullest rows set them, so a stray piece cannot join two."""
    stacks: list[Stack] = []
    for row in sorted(range(len(rows)), key=lambda row: -len(rows[row])):
        for piece in rows[row]:
            free = (one for one in stacks if row not in one.by_row and piece.overlaps(one.extent))
            stack = max(
                free,
                key=lambda s: min(s.right, piece.right) - max(s.left, piece.left),
                default=None,
            )
            if stack is None and len(stacks) < _MOST_STACKS:
                stacks.append(stack := Stack(piece.left, piece.right))
            if stack:
                stack.by_row[row] = [piece]
    return stacks


def text_stacks(pieces: Iterable[Piece]) -> list[Stack]:
    """Whatever overlaps is one stack, which is still empty."""
    stacks: list[Stack] = []
    for piece in sorted(pieces, key=lambda one: one.left):
        if not stacks or piece.left >= stacks[-1].right:
            stacks.append(Stack(piece.left, piece.right))
        stacks[-1].right = max(stacks[-1].right, piece.right)
    return stacks


def assign(
    scores: Mapping[str, Mapping[Stack, float]],
    places: Mapping[str, float],
    together: Callable[[Assignment], float] = lambda assignment: 0,
) -> dict[str, tuple[Stack, float]]:
    """The best stack for each column that has one, and the chance that it is the right one.

    `scores` are log odds against the column being absent. `together` scores an assignment, whole
    or in part, and `places` say in which order the columns usually stand.
    """
    beam: list[tuple[float, dict[str, Stack]]] = [(0, {})]
    for name, own in scores.items():
        grown = list(beam)
        for total, given in beam:
            for stack in (one for one in own if one not in given.values()):
                in_order = [
                    (given[n].left < stack.left) == (places[n] < places[name]) for n in given
                ]
                order = _IN_THE_USUAL_ORDER * (2 * sum(in_order) - len(in_order))
                grown.append(
                    (total + own[stack] + order / math.sqrt(len(scores)), {**given, name: stack})
                )
        beam = sorted(grown, key=lambda one: -one[0] - together(one[1]))[:_BEAM]
    totals = np.array([total + together(given) for total, given in beam])
    # The signs overlap less than their sum supposes, so the best is surer than it looks.
    chances = np.exp(2 * totals - np.logaddexp.reduce(2 * totals))
    return {
        name: (stack, float(chances[_giving(beam, name, stack)].sum()))
        for name, stack in beam[0][1].items()
    }


def _giving(beam: Sequence[tuple[float, Assignment]], name: str, stack: Stack) -> list[int]:
    return [n for n, (_, given) in enumerate(beam) if given.get(name) is stack]
