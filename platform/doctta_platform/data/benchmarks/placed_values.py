"""A benchmark that gives only values, labelled as a team's two CSVs would label it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from doctta_platform.data.view import with_field_tags
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer, Unplaced
from doctta_platform.specs.data import Split
from doctta_platform.specs.fields import Fields


@dataclass(frozen=True)
class Placed:
    documents: Mapping[Split, Iterable[LabelledDocument]]
    fields: Fields
    notes: list[str]


def placed(splits: Mapping[Split, Iterable[LabelledDocument]], declared: Fields) -> Placed:
    """A field that the source never fills in would be no column of its CSV, and is left out."""
    if not declared:
        return Placed(splits, {}, [])
    read = {split: list(documents) for split, documents in splits.items()}
    taught = [*read["train"], *read["validation"]]
    fields = {name: declared[name] for name in declared if any(one.fields[name] for one in taught)}
    notes = []
    if unused := [name for name in declared if name not in fields]:
        notes.append(f"Left out, since no source document has one: {', '.join(unused)}")
    for documents in read.values():
        documents[:] = [
            replace(one, fields={name: one.fields[name] for name in fields}) for one in documents
        ]
    # What the target's values show of where they stand must not reach the source's tags.
    source = Placer(fields, [*read["train"], *read["validation"]])
    for split, documents in read.items():
        placer, unplaced = Placer(fields, documents) if split == "target" else source, Unplaced()
        for number, labelled in enumerate(documents):
            documents[number], own = with_field_tags(labelled, placer)
            unplaced.add(own)
        if (count := len(unplaced.not_found + unplaced.ambiguous)) and split != "target":
            notes.append(f"{count} values of the {split} split have no sure place among its words")
    return Placed(read, fields, notes)
