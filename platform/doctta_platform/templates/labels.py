"""The matcher's values as labels to train on."""

from dataclasses import replace

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import tags_of_entities
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.predictions import Prediction

_WORTH_A_DOUBT = 0.1


def as_labels(document: Document, matched: Prediction, least: float) -> LabelledDocument:
    """What is less sure than `least`, and any serious rival, is left out of the loss."""
    found = list(zip(matched.entities, matched.confidences, strict=True))
    rivals = zip(matched.alternatives, matched.alternative_confidences, strict=True)
    placed = sorted((e for e, sure in found if sure >= least), key=lambda e: (e.words, e.trim))
    doubtful = [entity for entity, sure in found if sure < least]
    doubtful += [entity for entity, sure in rivals if sure >= _WORTH_A_DOUBT]
    return LabelledDocument(
        document,
        tags_of_entities(placed, len(document.words)),
        spans=tuple(map(document.span_of, placed)) if document.offsets else (),
        placed=tuple(placed),
        doubtful=tuple(doubtful),
    )


def is_only_typed(labelled: LabelledDocument, name: str) -> bool:
    """Its value came from a CSV or a keyboard, so its place on the page is a guess."""
    return name in labelled.fields and name not in labelled.marked


def reconciled(
    labelled: LabelledDocument, matched: Prediction | None, fields: Fields
) -> LabelledDocument:
    """A corrected document, with what the matcher adds to it.

    A typed value that is printed in several places gets the matcher's, as on the rest of its
    template. A field that the correction says nothing of is not taught to be absent.
    """
    if not (labelled.fields and matched):
        return labelled
    document, truth = labelled.document, Truth(labelled, fields)
    confirmed = [
        one
        for one in matched.entities
        if one.label in fields
        and is_only_typed(labelled, one.label)
        and truth.accepts(one.label, document.text_of_entity(one))
    ]
    fixed = (one for one in labelled.entities if not is_only_typed(labelled, one.label))
    settled = {word for one in fixed for word in one.words}
    confirmed = [one for one in confirmed if settled.isdisjoint(one.words)]
    moved, taken = {one.label for one in confirmed}, {w for one in confirmed for w in one.words}
    kept = [e for e in labelled.entities if e.label not in moved and taken.isdisjoint(e.words)]
    placed = sorted([*kept, *confirmed], key=lambda one: (one.words, one.trim))
    said = {*labelled.fields, *(one.label for one in labelled.entities)}
    unsaid = (one for one in (*matched.entities, *matched.alternatives) if one.label not in said)
    others = (one for one in (*labelled.entities, *labelled.doubtful) if one not in placed)
    return replace(
        labelled,
        tags=tags_of_entities(placed, len(document.words)),
        spans=tuple(map(document.span_of, placed)) if document.offsets else (),
        placed=tuple(placed),
        doubtful=(*(one for one in others if taken.isdisjoint(one.words)), *unsaid),
    )
