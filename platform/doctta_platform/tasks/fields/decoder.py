"""From a tagger's scores to each field's best whole value, or to none."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from doctta_platform.documents.tables.habits import ColumnHabits
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import Fields, FieldSettings, FieldType
from doctta_platform.specs.settings import Settings
from doctta_platform.tasks.fields.options import Option, Options
from doctta_platform.tasks.fields.rules import Rules
from doctta_platform.tasks.fields.tables import read_tables
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores

MOST_ALTERNATIVES = 3

Found = list[tuple[Entity, float]]


class FieldDecoding(Settings):
    """What was fitted for one field."""

    type: FieldType = "text"
    """What all its values were. It counts only where the field is declared as text."""
    presence: float = 0.9
    """The share of documents that have it."""
    alone: tuple[float, float] = (0, 0)
    """The shares of its values that have no other text just before them, and just after."""
    cents: float = 0
    """The share of its amounts that are written with decimals."""
    floor: float = -4.0
    """It is absent unless a value's log odds are above this."""
    column: ColumnHabits | None = Field(default=None, exclude_if=lambda habits: not habits)

    def options(self, scores: TagScores, name: str, field: FieldSettings) -> Options:
        return Options(scores, name, field, self.alone, self.cents)


Decoder = Mapping[str, FieldDecoding]


def column_habits(decoder: Decoder) -> dict[str, ColumnHabits]:
    return {name: one.column for name, one in decoder.items() if one.column}


def as_decoded(fields: Fields, decoder: Decoder) -> Fields:
    return {
        name: field.model_copy(update={"type": decoder[name].type})
        if field.may_be_retyped and name in decoder
        else field
        for name, field in fields.items()
    }


def decode_fields(scores: TagScores, fields: Fields, decoder: Decoder) -> Prediction:
    """Tables choose first, then single fields. Other labels keep their tags' entities."""
    fields = as_decoded(fields, decoder)
    fitted = {name: decoder.get(name, FieldDecoding()) for name in fields}
    options = {
        name: fitted[name].options(scores, name, fields[name])
        for name in fields
        if not fields[name].column
    }
    ranked = {name: options[name].ranked() for name in fields if not fields[name].repeated}
    found, others, taken = Found(), Found(), set[int]()

    def take(entity: Entity, confidence: float) -> None:
        if taken.isdisjoint(entity.words):
            found.append((entity, confidence))
            taken.update(entity.words)

    likely = (one for own in ranked.values() for one in own[:1] if one.score > 0)
    claimed = {word for one in likely for word in one.places[0].words}
    rows = list(read_tables(scores, fields, column_habits(decoder), claimed))
    for cell in (cell for row in rows for cell in row):
        take(cell.entity, cell.confidence)
    assert scores.parts
    rules, chosen = Rules(scores.parts.document, fields), []
    ranked = _by_the_rules(ranked, fitted, rules, [entity for entity, _ in found])
    for name in sorted(ranked, key=lambda name: -max((o.score for o in ranked[name]), default=0)):
        floor = fitted[name].floor
        free = list(filter(None, (one.without(taken) for one in ranked[name])))
        free.sort(key=lambda one: -one.score)
        if free and free[0].score > floor:
            best, *rest = zip(free, _shares(free, floor), strict=True)
            best = best[0], best[1] * options[name].chance_of_its_edges(best[0].places[0])
            take(options[name].trimmed(best[0].places[0]), best[1])
            chosen.append(best)
            others += [(one.places[0], share) for one, share in rest[:MOST_ALTERNATIVES]]
    for option, share in chosen:
        for copy, score in zip(option.places[1:], option.scores[1:], strict=True):
            if score > 0:
                take(copy, share * (1 - np.exp(-np.logaddexp(0, score))))
    for entity, confidence in zip(scores.entities, scores.confidences, strict=True):
        if entity.label not in ranked and (entity.label in options or entity.label not in fields):
            take(_whole(entity, options, fields), confidence)
    place_of = {word: place for place, word in enumerate(scores.order)}
    found.sort(key=lambda pair: place_of[pair[0].words[0]])
    cells = ([cell.entity for cell in row] for row in rows)
    return scores.in_words(rules.with_doubts(Prediction.of(scores.id, found, 0, others, cells)))


def _by_the_rules(
    ranked: Mapping[str, list[Option]], decoder: Decoder, rules: Rules, cells: Sequence[Entity]
) -> dict[str, list[Option]]:
    """The options that are no table's cells, each with what the rules add to its score."""
    taken = {word for cell in cells for word in cell.words}
    free = {name: list(filter(None, (o.without(taken) for o in ranked[name]))) for name in ranked}
    places = {name: [one.places[0] for one in own] for name, own in free.items()}
    logs = {n: np.array([*(one.score for one in free[n]), decoder[n].floor]) for n in free}
    bonuses = rules.bonuses(places, logs, cells)
    return {name: list(map(Option.raised_by, free[name], bonuses[name])) for name in free}


def _whole(entity: Entity, options: Mapping[str, Options], fields: Fields) -> Entity:
    return options[entity.label].whole(entity) if entity.label in fields else entity


def _shares(options: Sequence[Option], floor: float) -> list[float]:
    """Of the mass, which absence has its part of."""
    scores = np.array([option.score for option in options])
    return list(np.exp(scores - np.logaddexp.reduce([*scores, floor])).tolist())
