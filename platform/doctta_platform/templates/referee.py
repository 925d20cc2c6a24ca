"""How many of a model's values are right, going by the matcher's chances and not by labels."""

import math
from collections.abc import Hashable, Iterable
from hashlib import sha256

from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.scoring import field_entities, plain_text
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction

FEWEST_DOCUMENTS = 10
FEWEST_HELD_OUT = 5
_HELD_OUT_SHARE = 0.2
_MOST_JUDGED = 200


def judged(pile: Iterable[str]) -> list[str]:
    """By a hash of their ids, so that a growing pile keeps most of them."""
    return sorted(pile, key=lambda name: sha256(name.encode()).digest())[:_MOST_JUDGED]


def held_out(pile: Iterable[str]) -> list[str]:
    """The first of those. A model that learns the matcher's labels is not taught them."""
    names = list(pile)
    count = max(math.ceil(_HELD_OUT_SHARE * len(names)), FEWEST_HELD_OUT)
    return judged(names)[:count] if len(names) >= FEWEST_DOCUMENTS else []


def expected_counts(
    document: Document, found: Prediction, matched: Prediction, fields: Fields
) -> Counts:
    """A value is as right as the matcher thinks it likely."""

    def meaning(entity: Entity) -> Hashable:
        text, field = document.text_of_entity(entity), fields[entity.label]
        typed = readings(text, field) if field.type != "text" else ()
        return entity.label, typed[0] if typed else plain_text(text)

    places = (*matched.alternatives, *matched.entities)
    chances = (*matched.alternative_confidences, *matched.confidences)
    chance_of = {meaning(e): p for e, p in zip(places, chances, strict=True) if e.label in fields}
    given = [
        found.entities[index]
        for name, field in fields.items()
        if not field.column
        for index in field_entities(name, field, document, found)
    ]
    right = sum(chance_of.get(meaning(entity), 0) for entity in given)
    labels = {one.label for one in matched.entities} & fields.keys()
    present = sum(not fields[label].column for label in labels)

    def cells(prediction: Prediction, row: tuple[int, ...]) -> Hashable:
        return frozenset(meaning(prediction.entities[index]) for index in row)

    rows = {cells(matched, row): min(matched.confidences[n] for n in row) for row in matched.rows}
    right += sum(rows.get(cells(found, row), 0) for row in found.rows)
    present += len(matched.rows)
    return Counts(round(min(right, present), 3), len(given) + len(found.rows), present)
