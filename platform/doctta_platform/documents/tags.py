"""BIO tags and the entities that they spell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

OUTSIDE = "O"


@dataclass(frozen=True)
class Entity:
    label: str
    words: tuple[int, ...]
    """Indices into the document's words, in reading order."""


def tag_set(labels: Iterable[str]) -> tuple[str, ...]:
    """The tags of these labels, in an order that depends on nothing else."""
    return (OUTSIDE, *(f"{mark}-{label}" for label in sorted(set(labels)) for mark in "BI"))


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


def entities_in_order(tags: Sequence[str], order: Sequence[int]) -> list[Entity]:
    """The entities of tags that were given to the words of `order`, by the words' own indices."""
    return [
        Entity(entity.label, tuple(order[place] for place in entity.words))
        for entity in entities_of(tags)
    ]
