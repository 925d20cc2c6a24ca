"""Fitting a decoder: what type each field's values are, and below what odds it is absent."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import Fields, FieldSettings, FieldType
from doctta_platform.tasks.fields.decoder import FieldDecoding, as_decoded
from doctta_platform.tasks.fields.options import Options
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.tag_scores import TagScores

_ENOUGH_FOR_A_TYPE = 10
_OF_ONE_TYPE = 0.95
_FLOORS = np.arange(-12, 8, 0.25)
_ALWAYS_THERE = -6.0
_BLUR = 1.0
"""In nats. It stands in for the documents that were not seen."""
_PULL = 0.02
"""How many right values it takes to move a floor one nat from what its presence suggests."""


def fitted_decoder(
    fields: Fields,
    learnt: Iterable[LabelledDocument],
    held_out: Iterable[tuple[LabelledDocument, TagScores]],
) -> dict[str, FieldDecoding]:
    """A model's odds on what it has `learnt` mean little, so only its labels are used."""
    values = defaultdict[str, list[list[str]]](list)
    for labelled in learnt:
        for name, texts in Truth(labelled, fields).values.items():
            values[name].append(texts)
    decoder = {name: _from_labels(values[name], fields[name]) for name in fields}
    typed, outcomes = as_decoded(fields, decoder), defaultdict[str, list[tuple[float, bool]]](list)
    for labelled, scores in held_out:
        truth = Truth(labelled, fields)
        for name in truth.values if scores.parts else ():
            for best in Options(scores, name, typed[name]).ranked()[:1]:
                text = scores.text_of(best.places[0])
                outcomes[name].append((best.score, truth.accepts(name, text)))
    return {
        name: one.model_copy(update={"floor": _floor(one.presence, outcomes[name])})
        for name, one in decoder.items()
    }


def _from_labels(values: Sequence[list[str]], field: FieldSettings) -> FieldDecoding:
    presence = (sum(map(bool, values)) + 0.9) / (len(values) + 1)
    texts = [text for document in values for text in document]
    return FieldDecoding(type=_type_of(texts, field), presence=round(presence, 3))


def _type_of(texts: Sequence[str], field: FieldSettings) -> FieldType:
    """A whole number may be a code, so it shows no type."""
    if field.type == "text" and len(texts) >= _ENOUGH_FOR_A_TYPE:
        for kind in ("date", "amount"):
            typed = FieldSettings(type=kind, locale=field.locale)
            fitting = [text for text in texts if readings(text, typed)]
            has_cents = sum(text[-3:-2] in (".", ",") for text in fitting) > len(texts) / 2
            marked = sum(not text.isdecimal() for text in fitting) > len(texts) / 2
            if len(fitting) >= _OF_ONE_TYPE * len(texts) and (
                has_cents if kind == "amount" else marked
            ):
                return typed.type
    return field.type


def _floor(presence: float, outcomes: Sequence[tuple[float, bool]]) -> float:
    """The one that lets the most right values through, less the wrong ones."""
    usual = _ALWAYS_THERE * presence**4
    scores, right = np.reshape(outcomes, (-1, 2)).T
    answered = 1 / (1 + np.exp((_FLOORS[:, None] - scores).clip(-50, 50) / _BLUR))
    worth = answered @ (2 * right - 1) - _PULL * (_FLOORS - usual) ** 2
    return float(_FLOORS[worth.argmax()])
