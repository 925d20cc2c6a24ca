"""Fitting a decoder: what type each field's values are, and below what odds it is absent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tables.habits import habits_of
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import Fields, FieldSettings, FieldType
from doctta_platform.tasks.fields.decoder import Decoder, FieldDecoding, as_decoded
from doctta_platform.tasks.fields.options import has_cents, text_runs_on
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.tag_scores import TagScores

_ENOUGH_FOR_A_TYPE = 10
_OF_ONE_TYPE = 0.95
_FLOORS = np.arange(-16, 8, 0.25)
_ALWAYS_THERE = -6.0
_OF_ITS_TYPE = -5.0
"""Where no document lacks a date or an amount, reading as one is much of the evidence."""
_SOMETIMES_ABSENT = 0.05
"""A tenant's documents may lack a field that the source's all have."""
_BLUR = 1.0
"""In nats. It stands in for the documents that were not seen."""
_PULL = 0.02
"""How many right values it takes to move a floor one nat from what its presence suggests."""

_Scores = defaultdict[str, list[float]]
_Habits = list[list[bool]]


def fitted_decoder(
    fields: Fields,
    learnt: Collection[LabelledDocument] | Spool[LabelledDocument],
    held_out: Iterable[tuple[LabelledDocument, TagScores]],
) -> dict[str, FieldDecoding]:
    """A model's odds on what it has `learnt` mean little, so only its labels are used."""
    values, habits = defaultdict[str, list[list[str]]](list), defaultdict[str, _Habits](list)
    for labelled in learnt:
        for name, texts in Truth(labelled, fields).values.items():
            values[name].append(texts)
        for entity in labelled.entities:
            habits[entity.label].append(_habits_of(labelled.document, entity))
    decoder = {name: _from_labels(values[name], habits[name], fields[name]) for name in fields}
    for name, own in habits_of(learnt, fields).items():
        decoder[name] = decoder[name].model_copy(update={"column": own})
    return with_floors(decoder, fields, held_out)


def with_floors(
    decoder: Decoder, fields: Fields, held_out: Iterable[tuple[LabelledDocument, TagScores]]
) -> dict[str, FieldDecoding]:
    """They are all of a decoder that depends on the weights."""
    decoder = {name: decoder.get(name, FieldDecoding()) for name in fields}
    typed, right, wrong = as_decoded(fields, decoder), _Scores(list), _Scores(list)
    for labelled, scores in held_out:
        truth = Truth(labelled, fields)
        for name in (n for n in truth.values if scores.order and not fields[n].column):
            ranked = decoder[name].options(scores, name, typed[name]).ranked()
            is_right = [truth.accepts(name, scores.text_of(one.places[0])) for one in ranked]
            right[name] += [one.score for one in ranked[:1] if is_right[0]]
            # What would come first if the document lacked the field, as few of these do.
            wrong[name] += [one.score for one, ok in zip(ranked, is_right, strict=True) if not ok][
                :1
            ]
    return {
        name: one.model_copy(update={"floor": _floor(one, right[name], wrong[name])})
        for name, one in decoder.items()
    }


def _habits_of(document: Document, entity: Entity) -> list[bool]:
    """Whether it has no text just before it, none just after, and decimals."""
    order, ends = range(len(document.words)), (entity.words[0] - 1, entity.words[-1])
    alone = [not text_runs_on(document, order, end) for end in ends]
    return [*alone, has_cents(document.text_of_entity(entity))]


def _from_labels(
    values: Sequence[list[str]], habits: _Habits, field: FieldSettings
) -> FieldDecoding:
    presence = (sum(map(bool, values)) + 0.9) / (len(values) + 1)
    kind = _type_of([text for document in values for text in document], field)
    before, after, cents = (np.reshape(habits, (-1, 3)).sum(axis=0) / (len(habits) + 1)).round(3)
    # A date or an amount shows its own ends.
    alone = (before, after) if kind == "text" else (0, 0)
    cents = cents if kind == "amount" else 0
    return FieldDecoding(type=kind, presence=round(presence, 3), alone=alone, cents=cents)


def _type_of(texts: Sequence[str], field: FieldSettings) -> FieldType:
    """A whole number may be a code, so it shows no type."""
    if field.may_be_retyped and not field.column and len(texts) >= _ENOUGH_FOR_A_TYPE:
        for kind in ("date", "amount"):
            typed = FieldSettings(type=kind, locale=field.locale)
            fitting = [text for text in texts if readings(text, typed)]
            are_prices = sum(text[-3:-2] in (".", ",") for text in fitting) > len(texts) / 2
            marked = sum(not text.isdecimal() for text in fitting) > len(texts) / 2
            if len(fitting) >= _OF_ONE_TYPE * len(texts) and (
                are_prices if kind == "amount" else marked
            ):
                return typed.type
    return field.type


def _floor(field: FieldDecoding, right: Sequence[float], wrong: Sequence[float]) -> float:
    """The one that lets the most right values through, less those that it would make up."""

    def answered(scores: Sequence[float]) -> NDArray[np.float64]:
        above = (np.array(scores) - _FLOORS[:, None]) / _BLUR
        return np.asarray((1 + np.tanh(above / 2)).sum(axis=1) / 2)

    presence = field.presence
    usual = _ALWAYS_THERE * presence**4 + _OF_ITS_TYPE * presence**20 * (field.type != "text")
    worth = answered(right) - max(1 - presence, _SOMETIMES_ABSENT) * answered(wrong)
    return float(_FLOORS[(worth - _PULL * (_FLOORS - usual) ** 2).argmax()])
