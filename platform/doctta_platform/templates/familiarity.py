"""Whether a document is of a template that a model has learnt."""

from collections.abc import Iterable, Sequence

import numpy as np

from doctta_platform.documents.document import Document
from doctta_platform.documents.field_tags.page import Page

Fingerprint = tuple[int, ...]
"""Of a template: some of its printed pairs, in hashes too short to give the words away."""

_SIZE, _HASHES = 48, 1 << 16
_UNLIKE, _ALIKE = 0.55, 0.9
"""Shares of a fingerprint that a document has. Two forms of one office can share two thirds."""


def fingerprints_of(documents: Iterable[Document]) -> tuple[Fingerprint, ...]:
    from doctta_platform.templates.grouping import Templates

    templates = Templates.learn(_pairs(one) for one in documents)
    return tuple(tuple(pair % _HASHES for pair in sorted(one)[:_SIZE]) for one in templates.printed)


def familiarity_of(document: Document, known: Sequence[Fingerprint]) -> float:
    """From 0 to 1. A model that knows no template cannot tell, and gives 1."""
    if not known:
        return 1
    own = {pair % _HASHES for pair in _pairs(document)}
    share = max(len(own.intersection(one)) / len(one) for one in known)
    return float(np.interp(share, (_UNLIKE, _ALIKE), (0, 1)))


def is_unknown(familiarity: float, usual: float) -> bool:
    """A model whose own documents had few templates, as receipts do, finds none strange."""
    return familiarity <= usual - 0.5


def _pairs(document: Document) -> frozenset[int]:
    # A model's settings name this module, and should not wait for SciPy.
    from doctta_platform.templates.grouping import pairs_of

    return pairs_of(Page(document))
