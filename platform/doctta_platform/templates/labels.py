"""The matcher's values as labels to train on."""

from dataclasses import replace

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import tags_of_entities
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


def with_gaps(labelled: LabelledDocument, matched: Prediction | None) -> LabelledDocument:
    """A field that a correction says nothing of is not taught to be absent."""
    if not (labelled.fields and matched):
        return labelled
    said = {*labelled.fields, *(one.label for one in labelled.entities)}
    likely = (one for one in (*matched.entities, *matched.alternatives) if one.label not in said)
    return replace(labelled, doubtful=(*labelled.doubtful, *likely))
