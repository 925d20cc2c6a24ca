"""What adaptation changed on the target: the mix of labels, and the pages that changed most."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import Entity
from doctta_platform.reports.sheets import Mark, Sheet, marks_on, sheets_of
from doctta_platform.tasks.predictions import Prediction, labels_found

SHOWN_PAGES = 8

Predictions = Mapping[str, Prediction]


@dataclass(frozen=True)
class LabelCount:
    label: str
    before: int
    after: int


@dataclass(frozen=True)
class ChangedPage:
    document: Document
    sheet: Sheet
    views: dict[str, list[tuple[Mark, bool]]]
    """Before, after and true: each entity, and whether the other model disagrees with it."""
    changes: int
    """In the whole document."""
    lost: list[Mark]
    gained: list[Mark]


def differences(name: str, before: Predictions, after: Predictions) -> set[Entity]:
    return set(before[name].entities) ^ set(after[name].entities) if name in after else set()


def most_changed(before: Predictions, after: Predictions) -> list[str]:
    return heapq.nsmallest(
        SHOWN_PAGES, before, lambda name: (-len(differences(name, before, after)), name)
    )


def label_mix(before: Predictions, after: Predictions, labels: Sequence[str]) -> list[LabelCount]:
    earlier, later = labels_found(before), labels_found(after)
    return [LabelCount(label, earlier[label], later[label]) for label in labels]


def changed_page(
    document: Document, before: Predictions, after: Predictions, true: Sequence[Entity] | None
) -> ChangedPage:
    """The page of the document on which most entities differ."""
    changed = differences(document.id, before, after)
    sheet = max(sheets_of(document), key=lambda one: sum(e.words[0] in one.boxes for e in changed))
    questions = {question.id: question.text for question in document.questions}

    def view(entities: Iterable[Entity], differing: set[Entity]) -> list[tuple[Mark, bool]]:
        named = ((replace(one, label=questions.get(one.label, one.label)), one) for one in entities)
        return [
            (mark, own in differing)
            for one, own in named
            for mark in marks_on(sheet, document, [one])
        ]

    views = {"Before": view(before[document.id].entities, changed)}
    if document.id in after:
        views["After"] = view(after[document.id].entities, changed)
    if true is not None:
        views["True"] = view(true, set())
    lost, gained = (
        [mark for mark, differs in views.get(name, ()) if differs] for name in ("Before", "After")
    )
    return ChangedPage(document, sheet, views, len(changed), lost, gained)
