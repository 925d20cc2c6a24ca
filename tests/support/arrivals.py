"""Tiny documents, merged into a dataset without a file being read."""

from doctta_platform.data.merging import Arrival, merge
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.spool import Spool
from support.typed_pages import typed_page


def arrival(text, name=None, label=None, **more):
    """Its first word gets the label."""
    document = typed_page(f"{text} of this page", name or text)
    tags = (f"B-{label}" if label else "O", *["O"] * (len(document.words) - 1))
    return Arrival(LabelledDocument(document, tags), f"{document.id}.json", **more)


def merged(dataset, *arrivals):
    return merge(dataset, Spool(enumerate(arrivals)), {}, Placer({}, ()))


def add(tenant, name, *arrivals):
    """Gives the counts."""
    after, outcomes = merged(tenant.datasets.named(name), *arrivals)
    assert after is not None
    return +outcomes
