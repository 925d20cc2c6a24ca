"""What a dataset holds, and its documents with the labels that a job or a model should see."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from doctta_platform.documents.document import LabelledDocument, Question
from doctta_platform.documents.field_tags import Missing, tag_fields
from doctta_platform.documents.tags import OUTSIDE, entities_of
from doctta_platform.documents.text import annotated, tags_of_spans, text_document
from doctta_platform.errors import UserError
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.tasks import Task
from doctta_platform.store.collections import Collection


@dataclass(frozen=True)
class Item:
    id: str
    words: list[str]
    boxes: list[list[float]]
    """From 0 to 1000, from the upright page's top left. Empty for plain text."""
    word_pages: list[int]
    """From 1."""
    tags: list[str] | None
    """None if it has no labels."""
    fields: dict[str, str]


@dataclass(frozen=True)
class DatasetSummary:
    """Its fields are the keys of `data show --json`."""

    name: str
    documents: int
    pages: int
    words: int
    labelled_documents: int
    blank_documents: int
    labels: dict[str, int]
    fields: Fields


def summarise(collection: Collection) -> DatasetSummary:
    entries, labels = collection.entries, Counter[str]()
    for entry in entries:
        labels.update(entry.labels)
    return DatasetSummary(
        name=collection.name,
        documents=len(entries),
        pages=sum(entry.pages for entry in entries),
        words=sum(entry.words for entry in entries),
        labelled_documents=sum(entry.labels_key is not None for entry in entries),
        blank_documents=sum(not entry.words for entry in entries),
        labels=dict(sorted(labels.items())),
        fields=collection.contents.fields,
    )


def items_of(collection: Collection) -> Iterator[Item]:
    for labelled in collection.documents():
        document = labelled.document
        yield Item(
            id=document.id,
            words=list(document.words),
            boxes=[[round(side, 2) for side in box] for box in document.boxes],
            word_pages=[page + 1 for page in document.word_pages],
            tags=list(labelled.tags) if labelled.has_labels else None,
            fields=dict(labelled.fields),
        )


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

    def of(
        self, collection: Collection, ids: Container[str] | None = None
    ) -> Iterator[LabelledDocument]:
        return map(self.apply, collection.documents(ids, self.images))

    def apply(self, labelled: LabelledDocument) -> LabelledDocument:
        document = labelled.document
        if self.images and not document.images:
            raise UserError(
                f"{document.id}: this backbone reads each page's image; add the document as a PDF"
                " or an image, or with its image beside it"
            )
        if self.task == "time" and document.text:
            document = text_document(document.id, document.text, self.task)
            tags = tags_of_spans(document, labelled.spans or ())
            labelled = replace(labelled, document=document, tags=tags)
        if self.task == "qa" and not document.questions:
            asked = tuple(Question(str(n), text) for n, text in enumerate(self.questions))
            document = replace(document, questions=asked)
            return replace(LabelledDocument.without_labels(document), answers=((),) * len(asked))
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
