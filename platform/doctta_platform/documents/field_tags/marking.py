"""A person's values, with the words that they marked for them, as a document's labels."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags.placer import Missing, tag_fields
from doctta_platform.documents.field_tags.sheet import joined_cells
from doctta_platform.documents.tags import Entity, tags_of_entities
from doctta_platform.documents.word_parts import ATOMS, trim_of
from doctta_platform.specs.fields import Fields, FieldSettings

IsSame = Callable[[str, str, str], bool]
"""Whether, for a field, a page's text means what a person gave."""


@dataclass(frozen=True)
class Given:
    text: str
    words: tuple[int, ...] = ()
    """None are marked for a value that was only typed."""


def with_given_values(
    earlier: LabelledDocument, given: Mapping[str, Sequence[Given]], fields: Fields, is_same: IsSame
) -> tuple[LabelledDocument, list[Missing]]:
    """Also gives the typed values that have no place among the words.

    A table's column has a value for each row. A name that is not among `fields` gets only
    entities. The labels of names that are not `given` stay.
    """
    document, names = earlier.document, set(map(str.casefold, given))
    texts = {name: joined_cells(one.text for one in own) for name, own in given.items()}
    # Where the values would be put if nobody had marked them.
    guessed, unplaced = tag_fields(
        replace(LabelledDocument.without_labels(document), fields=texts),
        dict.fromkeys(given, FieldSettings(repeated=True)) | fields,
    )
    placed = [_entity(name, one, document) for name in given for one in given[name] if one.words]
    taken = {word for one in placed for word in one.words}
    doubtful, missing, only_typed = list[Entity](), list[Missing](), set[str]()
    for name, own in given.items():
        sure, unsure = (
            [one for one in entities if one.label == name and taken.isdisjoint(one.words)]
            for entities in (guessed.entities, guessed.doubtful)
        )
        typed = Counter(one.text for one in own if one.text and not one.words)
        if typed and not any(one.words for one in own):
            only_typed.add(name)
            placed, doubtful = placed + sure, doubtful + unsure
            missing += [one for one in unplaced.not_found + unplaced.ambiguous if one.field == name]
            continue
        found, rest, lacking = _of_typed(typed, sure, unsure, document, is_same)
        placed += found
        missing += [Missing(document.id, name, text) for text in lacking]
        # A value that is printed twice must not be taught as no value in its other place.
        doubtful += [
            one
            for one in rest
            if lacking or any(is_same(name, document.text_of_entity(one), v.text) for v in own)
        ]
    placed += [one for one in earlier.entities if one.label.casefold() not in names]
    doubtful += [one for one in earlier.doubtful if one.label.casefold() not in names]
    placed = sorted(set(placed), key=lambda one: (one.words, one.trim, one.label))
    values = {name: texts[name] for name in given if name in fields}
    others = {name: one for name, one in earlier.fields.items() if name.casefold() not in names}
    # A job places a typed value anew, with what the other documents show. A lone column it cannot.
    marked = [name for name in values if name not in only_typed or fields[name].column]
    labelled = LabelledDocument(
        document,
        tags_of_entities(placed, len(document.words)),
        fields=others | values,
        answers=earlier.answers,
        spans=tuple(map(document.span_of, placed)) if document.offsets else (),
        placed=tuple(placed),
        doubtful=tuple(doubtful),
        marked=tuple(sorted([*marked, *(name for name in earlier.marked if name in others)])),
    )
    return labelled, missing


def _of_typed(
    typed: Counter[str],
    sure: Sequence[Entity],
    unsure: Sequence[Entity],
    document: Document,
    is_same: IsSame,
) -> tuple[list[Entity], list[Entity], list[str]]:
    """The guesses that are a typed value's place, the other guesses, and the values with none."""
    left, found, rest = typed.copy(), list[Entity](), list(unsure)
    for entity in sure:
        text = document.text_of_entity(entity)
        if same := next((one for one in +left if is_same(entity.label, text, one)), None):
            left[same] -= 1
        (found if same else rest).append(entity)
    return found, rest, list(+left)


def _entity(label: str, value: Given, document: Document) -> Entity:
    """If the text is a part of its words, as QM-7 is of No.#QM-7, just that part."""
    words = value.words
    atoms = [(word, atom) for word in words for atom in ATOMS.finditer(document.words[word])]
    starts = [0, *accumulate(len(atom[0]) for _, atom in atoms)]
    wanted = "".join(value.text.split())
    start = "".join(atom[0] for _, atom in atoms).find(wanted)
    if not (wanted and start in starts and start + len(wanted) in starts):
        return Entity(label, words)
    own = atoms[starts.index(start) : bisect_right(starts, start + len(wanted)) - 1]
    (first, opening), (last, closing) = own[0], own[-1]
    before, _ = trim_of(document.words[first], *opening.span())
    _, after = trim_of(document.words[last], *closing.span())
    return Entity(label, words[words.index(first) : words.index(last) + 1], (before, after))
