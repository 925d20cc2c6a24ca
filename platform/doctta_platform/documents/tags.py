"""BIO tags and the entities that they spell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

OUTSIDE = "O"

_NO_LABEL = (OUTSIDE, "", "OTHER")
_MARKED = re.compile(r"([BIESLU])[-_](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Entity:
    label: str
    words: tuple[int, ...]
    """Indices into the document's words, in reading order."""
    trim: tuple[int, int] = (0, 0)
    """How many characters at its first word's start, and at its last word's end, are not its."""


def tag_set(labels: Iterable[str]) -> tuple[str, ...]:
    """The tags of these labels, in an order that depends on nothing else."""
    return (OUTSIDE, *(f"{mark}-{label}" for label in sorted(set(labels)) for mark in "BI"))


def as_bio(tag: str) -> str:
    """A tag of another scheme (IO, IOB1, BIOES, BILOU, a bare name) as one that we read."""
    tag = tag.strip()
    marked = _MARKED.fullmatch(tag)
    if tag.upper() in _NO_LABEL:
        return OUTSIDE
    if not marked:
        return f"I-{tag}"
    return f"{'B' if marked[1].upper() in 'BSU' else 'I'}-{marked[2]}"


def first_tag(label: str) -> str:
    """Of a region that a tool labelled with a name, such as E-Mail, or else with a B- or I- tag."""
    label = label.strip()
    if label.upper() in _NO_LABEL:
        return OUTSIDE
    return label if label.startswith(("B-", "I-")) and label[2:] else f"B-{label}"


def is_marked(tag: str) -> bool:
    """Whether it says where in an entity it stands, or that it is outside one."""
    return tag.upper() == OUTSIDE or bool(_MARKED.fullmatch(tag))


def well_formed(tags: Iterable[str]) -> list[str]:
    """Tags of any scheme as BIO, with a `B-` at the start of every entity."""
    bio = list(map(as_bio, tags))
    return tags_in_order(entities_of(bio), range(len(bio)))


def labels_of(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(tag[2:] for tag in tags if tag != OUTSIDE))


def entities_of(tags: Sequence[str]) -> list[Entity]:
    """Read entities as seqeval does: an `I-` tag that continues nothing begins one."""
    spans: list[tuple[str, list[int]]] = []
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        if tag.startswith("I-") and index and tags[index - 1][2:] == tag[2:]:
            spans[-1][1].append(index)
        else:
            spans.append((tag[2:], [index]))
    return [Entity(label, tuple(words)) for label, words in spans]


def tags_in_order(entities: Iterable[Entity], order: Sequence[int]) -> list[str]:
    """One tag for each word of `order`. An entity that the order splits begins again."""
    entity_of = {word: entity for entity in entities for word in entity.words}
    tags, previous = [], None
    for word in order:
        entity = entity_of.get(word)
        if entity is None:
            tags.append(OUTSIDE)
        else:
            tags.append(f"{'I' if entity is previous else 'B'}-{entity.label}")
        previous = entity
    return tags


def tags_of_entities(entities: Iterable[Entity], count: int) -> tuple[str, ...]:
    """One B- an entity, even if other words come among its own. Of two in a word, the first's."""
    tags = [OUTSIDE] * count
    for entity in sorted(entities, key=lambda one: (one.words[0], one.trim[0]), reverse=True):
        for word in entity.words:
            tags[word] = f"{'B' if word == entity.words[0] else 'I'}-{entity.label}"
    return tuple(tags)


def entities_in_order(tags: Sequence[str], order: Sequence[int]) -> list[Entity]:
    """The entities of tags that were given to the words of `order`, by the words' own indices."""
    return [
        Entity(entity.label, tuple(order[place] for place in entity.words))
        for entity in entities_of(tags)
    ]
