"""Stored documents with the labels that a job or a model should see."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer, Unplaced
from doctta_platform.documents.tags import OUTSIDE
from doctta_platform.errors import UserError
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Dataset
from doctta_platform.tasks.task import Task


def with_field_tags(
    labelled: LabelledDocument, placer: Placer
) -> tuple[LabelledDocument, Unplaced]:
    if labelled.fields.keys() <= set(labelled.marked):
        return labelled, Unplaced()
    tagged, unplaced = placer.place(labelled)
    document = tagged.document
    spans = tuple(map(document.span_of, tagged.entities)) if document.offsets else ()
    return replace(tagged, spans=spans), unplaced


def spelt_like(name: str, spellings: Iterable[str]) -> str:
    """Labels that differ only in letter case are one label."""
    known = list(spellings)
    return (
        name if name in known else next((s for s in known if s.casefold() == name.casefold()), name)
    )


@dataclass
class View:
    """Gives stored documents the fields, the labels' spelling and the questions of one use."""

    task: Task
    fields: Fields
    labels: Sequence[str] = ()
    questions: Sequence[str] = ()
    images: bool = False
    unplaced: Unplaced = field(default_factory=Unplaced)
    placers: dict[str, Placer] = field(default_factory=dict)
    """By dataset. Each has seen all of its documents that have values, and no other's."""

    def of(self, dataset: Dataset, ids: Container[str] | None = None) -> Iterator[LabelledDocument]:
        for stored in dataset.documents(ids, self.images):
            self._check_images(stored)
            labelled = self._prepared(stored)
            if labelled.fields:
                labelled, unplaced = with_field_tags(labelled, self._placer_of(dataset))
                self.unplaced.add(unplaced)
            yield labelled

    def _placer_of(self, dataset: Dataset) -> Placer:
        if dataset.name not in self.placers:
            ids = {entry.id for entry in dataset.entries if entry.labels_key}
            similar = map(self._prepared, dataset.documents(ids))
            self.placers[dataset.name] = Placer(self.fields, similar)
        return self.placers[dataset.name]

    def _check_images(self, labelled: LabelledDocument) -> None:
        document = labelled.document
        if self.images and not document.images:
            raise UserError(
                f"{document.id}: this backbone reads each page's image; add the document as a PDF"
                " or an image, or with its image beside it"
            )

    def _prepared(self, labelled: LabelledDocument) -> LabelledDocument:
        labelled = self.task.prepare_labelled(labelled, self.questions)
        used = {entity.label for entity in labelled.entities} | set(labelled.fields)
        names = {name: spelt_like(name, self.labels) for name in used}
        return replace(
            labelled,
            tags=tuple(
                tag if tag == OUTSIDE else tag[:2] + names[tag[2:]] for tag in labelled.tags
            ),
            fields={names[name]: value for name, value in labelled.fields.items()},
            placed=labelled.placed
            and tuple(replace(one, label=names[one.label]) for one in labelled.placed),
            doubtful=tuple(
                replace(one, label=names.get(one.label, one.label)) for one in labelled.doubtful
            ),
            marked=tuple(names[name] for name in labelled.marked),
        )
