"""Stored documents with the labels that a job or a model should see."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Missing, tag_fields
from doctta_platform.documents.tags import OUTSIDE, entities_of
from doctta_platform.documents.text import annotated
from doctta_platform.errors import UserError
from doctta_platform.specs.fields import Fields
from doctta_platform.store.datasets import Dataset
from doctta_platform.tasks.task import Task


def with_field_tags(
    labelled: LabelledDocument, fields: Fields
) -> tuple[LabelledDocument, list[Missing]]:
    if not labelled.fields:
        return labelled, []
    tagged, missing = tag_fields(labelled, fields)
    return replace(tagged, spans=annotated(tagged.document, tagged.tags).spans), missing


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
    missing: list[Missing] = field(default_factory=list)

    def of(self, dataset: Dataset, ids: Container[str] | None = None) -> Iterator[LabelledDocument]:
        return map(self.apply, dataset.documents(ids, self.images))

    def apply(self, labelled: LabelledDocument) -> LabelledDocument:
        document = labelled.document
        if self.images and not document.images:
            raise UserError(
                f"{document.id}: this backbone reads each page's image; add the document as a PDF"
                " or an image, or with its image beside it"
            )
        labelled = self.task.prepare_labelled(labelled, self.questions)
        labelled, missing = with_field_tags(self._respelt(labelled), self.fields)
        self.missing += missing
        return labelled

    def _respelt(self, labelled: LabelledDocument) -> LabelledDocument:
        used = {entity.label for entity in entities_of(labelled.tags)} | set(labelled.fields)
        names = {name: spelt_like(name, self.labels) for name in used}
        return replace(
            labelled,
            tags=tuple(
                tag if tag == OUTSIDE else tag[:2] + names[tag[2:]] for tag in labelled.tags
            ),
            fields={names[name]: value for name, value in labelled.fields.items()},
        )
