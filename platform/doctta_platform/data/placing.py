"""Placing a CSV's values on the documents that `data add` has read."""

from collections.abc import Iterator
from dataclasses import replace

from doctta_platform.data.merging import Arrival
from doctta_platform.data.view import with_field_tags
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer, Unplaced
from doctta_platform.documents.spool import Spool
from doctta_platform.progress import Progress
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Dataset

_EARLIER_DOCUMENTS = 30
"""Enough to show the habits of a layout, and few enough that adding one document stays quick."""


def place_values(
    arrivals: Spool[Arrival], dataset: Dataset, fields: Fields, progress: Progress
) -> tuple[Spool[Arrival], Placer, Unplaced]:
    unplaced = Unplaced()
    if not any(one.labelled.fields for one in arrivals):
        return arrivals, Placer(fields, ()), unplaced
    latest = [entry.id for entry in dataset.entries if entry.labels_key][-_EARLIER_DOCUMENTS:]

    def similar() -> Iterator[LabelledDocument]:
        for done, arrival in enumerate(arrivals):
            progress.advance(done / len(arrivals))
            yield arrival.labelled
        yield from dataset.documents(set(latest))

    progress.stage("Placing the values")
    placer = Placer(fields, similar())

    def placed(arrival: Arrival) -> Arrival:
        labelled, own = with_field_tags(arrival.labelled, placer)
        unplaced.add(own)
        return replace(arrival, labelled=labelled)

    return Spool(enumerate(map(placed, arrivals))), placer, unplaced
