"""Where a person put each field on a few documents, as evidence on the rest of their template."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags.page import Page, Place
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.templates import weights
from doctta_platform.templates.appearance import Appearance
from doctta_platform.templates.candidates import SIDES
from doctta_platform.templates.evidence import TAGGERS_CHOICE, Evidence, Signs
from doctta_platform.templates.grouping import NO_TEMPLATE
from doctta_platform.templates.labels import is_only_typed
from doctta_platform.templates.shortlists import log_chances

MOST_LESSONS = 12
"""For each template and field. More add time and no accuracy."""
_MOST_COPIES = 4
_SAME_KEY = 80
"""Out of 100, since OCR misreads keys too."""
_LIKELY = 0.03
"""A typed value may be printed in many places. One with this chance is taken for its own."""
_LEAST_LOG = -16.0
_NEAR, _AROUND = (30, 12), (150, 80)
"""Across and down, in thousandths of the page."""
LIKENESSES = (
    *(f"same key {side}" for side in SIDES), "same start of cell", "same end of cell",
    "same place", "nearby", "same column", "same length", "same digits", "same value",
)  # fmt: skip
MOST_LIKE, WHERE_RIGHT = "most like one", ", where right"


@dataclass(frozen=True)
class Spots:
    """How some candidates stand on their page. Each array has a row for each."""

    keys: NDArray[np.object_]  # [.., SIDES]: empty where there is none
    steps: NDArray[np.intp]  # [.., SIDES]
    neighbours: NDArray[np.intp]  # [.., 2]: what precedes and what follows
    pages: NDArray[np.intp]  # [.., 2]: from the first, and from the last
    edges: NDArray[np.float64]  # [.., 3]: left, right and top
    texts: NDArray[np.float64]  # [.., 2]: the log of its length, and its share of digits
    values: NDArray[np.object_]

    @classmethod
    def of(cls, page: Page, seen: Appearance) -> "Spots":
        document, candidates = page.document, seen.candidates
        keys = [key for one in candidates for key in one.keys]
        pages = np.array([page.cell_of(one.place[0]).page for one in candidates], np.intp)
        boxes = np.reshape(document.boxes or np.zeros((len(document.words), 4)), (-1, 4))
        first, last = ([page.tokens[one.place[n]].word for one in candidates] for n in (0, -1))
        lengths = np.array([len(one.text) for one in candidates])
        digits = [sum(map(str.isdecimal, one.text)) for one in candidates]
        return cls(
            np.array([key.text.casefold() if key else "" for key in keys], object).reshape(-1, 4),
            np.array([key.steps if key else 0 for key in keys], np.intp).reshape(-1, 4),
            np.column_stack([seen.trait("what precedes"), seen.trait("what follows")]),
            np.column_stack([pages, document.page_count - pages]),
            np.column_stack([boxes[first, 0], boxes[last, 2], boxes[first, 1]]),
            np.column_stack([np.log(lengths), digits / lengths]),
            np.array([str(one.meaning) for one in candidates], object),
        )

    def __getitem__(self, rows: Sequence[int] | NDArray[np.intp]) -> "Spots":
        return Spots(*(one[rows] for one in vars(self).values()))

    def slots(self) -> int:
        """How many places on the paper they take: a heading that every page repeats has one."""
        corners = self.edges[:, [0, 2]]
        near_earlier = (
            (abs(corners[:number] - one) <= _NEAR).all(axis=1) for number, one in enumerate(corners)
        )
        return sum(not near.any() for near in near_earlier)

    def likeness(self, true: "Spots") -> NDArray[np.float64]:
        """[candidates, LIKENESSES], each from 0 to 1, to whichever copy of a value is most like."""
        keys = []
        for side in range(len(SIDES)):
            ours, theirs = self.keys[:, side], true.keys[:, side]
            alike = process.cdist(ours, theirs, scorer=fuzz.ratio, score_cutoff=_SAME_KEY) > 0
            as_far = self.steps[:, side, None] == true.steps[:, side]
            keys.append(alike * (theirs != "") * np.where(as_far, 1, 0.3))
        same_page = (self.pages[:, None] == true.pages).any(axis=2)
        left, right, down = np.moveaxis(abs(self.edges[:, None] - true.edges), 2, 0)
        across = np.minimum(left, right)
        length, digits = np.moveaxis(abs(self.texts[:, None] - true.texts), 2, 0)
        signs = np.array(
            [
                *keys,
                *np.moveaxis(self.neighbours[:, None] == true.neighbours, 2, 0),
                *(
                    same_page / (1 + (across / x) ** 2 + (down / y) ** 2)
                    for x, y in (_NEAR, _AROUND)
                ),
                1 / (1 + (left / _NEAR[0]) ** 2),
                np.exp(-length),
                1 - digits,
                self.values[:, None] == true.values,
            ]
        )
        return np.asarray(signs[:, range(len(self.values)), signs.sum(axis=0).argmax(axis=1)].T)


@dataclass(frozen=True)
class Lesson:
    """One field of one corrected document."""

    spots: Spots | None
    """None if the document has no such value."""
    was_right: bool
    """The matcher, by this document alone."""


@dataclass
class Corrections:
    lessons: dict[tuple[int, str], list[Lesson]] = field(default_factory=lambda: defaultdict(list))

    def add(
        self, labelled: LabelledDocument, page: Page, template: int, evidence: Evidence, own: Fields
    ) -> None:
        """`evidence` must have the `true_places` among its candidates."""
        if template == NO_TEMPLATE:
            return
        truth, candidates = Truth(labelled, own), evidence.seen.candidates
        spots = Spots.of(page, evidence.seen)
        for name in truth.values.keys() & evidence.rows.keys():
            rows, places = evidence.rows[name], true_places(labelled, page, [name])
            chances = np.exp(log_chances(evidence.signs[name], weights.ALONE))
            likely = [
                number
                for number in np.argsort(-chances[:-1], kind="stable")[:_MOST_COPIES]
                if chances[number] >= _LIKELY and truth.accepts(name, candidates[rows[number]].text)
            ]
            copies = [row for row in rows if candidates[row].place in places]
            if is_only_typed(labelled, name) and (likely or spots[copies].slots() > _MOST_COPIES):
                copies = rows[likely].tolist()
            # A typed value shows no place if OCR garbled it, or if it is printed all over the page.
            if truth.values[name] and not copies:
                continue
            was_right = int(chances.argmax()) in (likely if copies else [len(rows)])
            if len(lessons := self.lessons[template, name]) < MOST_LESSONS:
                lessons.append(Lesson(spots[copies[:_MOST_COPIES]] if copies else None, was_right))

    def applied(self, page: Page, template: int, evidence: Evidence) -> Evidence:
        """A field that was corrected on this template gets the signs of `weights.CORRECTED`."""
        names = [name for name in evidence.rows if self.lessons.get((template, name))]
        if not names:
            return evidence
        spots, signs = Spots.of(page, evidence.seen), dict(evidence.signs)
        for name in names:
            own = log_chances(signs[name], weights.ALONE)
            signs[name] = _signs(spots[evidence.rows[name]], own, self.lessons[template, name])
        return replace(evidence, signs=signs)


def true_places(labelled: LabelledDocument, page: Page, names: Iterable[str]) -> list[Place]:
    """Where a value is ambiguous, all the places that it may have."""
    places: list[Place] = []
    for name in names:
        sure = [one for one in labelled.entities if one.label == name]
        places += map(page.place_of, sure or [e for e in labelled.doubtful if e.label == name])
    return list(filter(None, places))


def _signs(spots: Spots, own: NDArray[np.float64], lessons: Sequence[Lesson]) -> Signs:
    each = [spots.likeness(one.spots) for one in lessons if one.spots and len(spots.values)]
    likenesses = np.array(each or [np.zeros((len(spots.values), len(LIKENESSES)))])
    trust = sum(one.was_right for one in lessons) / len(lessons)
    # One document without a value says less than three do.
    missing = sum(one.spots is None for one in lessons) / (len(lessons) + 0.5)
    own, absent = own.clip(min=_LEAST_LOG) / 4, np.append(np.zeros(len(spots.values)), 1)
    alike = dict(zip(LIKENESSES, likenesses.mean(axis=0).T, strict=True))
    alike[MOST_LIKE] = likenesses.sum(axis=2).max(axis=0) / 4
    # A correction that confirms the matcher should move it less than one that overrules it.
    found = {name: one * (1 - trust) for name, one in alike.items()}
    found |= {name + WHERE_RIGHT: one * trust for name, one in alike.items()}
    return {name: np.append(one, 0) for name, one in found.items()} | {
        "uncorrected chance": own,
        "uncorrected chance" + WHERE_RIGHT: own * trust,
        "absent, unlike a correction": absent * bool(each),
        "absent, like a correction": absent * missing,
        # The chance above has it, and the votes must not bring back a choice that was corrected.
        TAGGERS_CHOICE: np.zeros(len(own)),
    }
