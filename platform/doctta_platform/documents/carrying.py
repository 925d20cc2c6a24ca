"""Moving a document's labels to another reading of the same pages."""

from dataclasses import replace

import numpy as np

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity, entities_of, tags_of_entities


def carried(labelled: LabelledDocument, document: Document) -> LabelledDocument | None:
    """None unless each annotated entity comes out whole. Fields' values are yet to be placed."""
    earlier = labelled.document
    annotated = [one for one in labelled.entities if one.label not in labelled.fields]
    if earlier.questions or (annotated and not _have_the_same_shape(earlier, document)):
        return None
    moved = [Entity(one.label, _words_at(one, earlier, document)) for one in annotated]
    if not all(one.words for one in moved):
        return None
    tags = tags_of_entities(moved, len(document.words))
    if entities_of(tags) != sorted(moved, key=lambda one: one.words):
        return None
    spans = None if labelled.spans is None else ()
    return replace(LabelledDocument(document, tags, labelled.fields), spans=spans)


def _have_the_same_shape(one: Document, other: Document) -> bool:
    """The second may go on with further pages."""
    pairs = zip(one.pages, other.pages, strict=False)
    is_alike = all(abs(a.width * b.height / (a.height * b.width) - 1) < 0.01 for a, b in pairs)
    return 0 < len(one.pages) <= len(other.pages) and is_alike


def _words_at(entity: Entity, earlier: Document, later: Document) -> tuple[int, ...]:
    """Those whose middle is in one of the entity's words, or that hold the middle of one."""
    boxes, pages = np.reshape(later.boxes, (-1, 2, 2)), np.array(later.word_pages)
    middles, found = boxes.mean(axis=1), np.zeros(len(boxes), bool)
    for word in entity.words:
        start, end = np.reshape(earlier.boxes[word], (2, 2))
        inside = ((start <= middles) & (middles <= end)).all(axis=1)
        around = ((boxes[:, 0] <= (start + end) / 2) & ((start + end) / 2 <= boxes[:, 1])).all(
            axis=1
        )
        found |= (inside | around) & (pages == earlier.word_pages[word])
    return tuple(np.flatnonzero(found).tolist())
