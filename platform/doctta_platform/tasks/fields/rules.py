"""Holding a document's values against the rules: to choose among them, and to find fault."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import Conventions, Value, conventions_of, readings
from doctta_platform.specs.fields import Fields, rules_of, table_ruled_by
from doctta_platform.specs.value_rules import Numbers, ValueRule
from doctta_platform.tasks.fields.scoring import field_entities
from doctta_platform.tasks.predictions import Prediction

# In nats. Amounts seldom add up by chance, but one date is before another half of the time.
_EQUATION = {True: 5.0, False: -1.0, None: 0.0}
_INEQUALITY = {True: 0.0, False: -3.0, None: 0.0}
_MOST_COMBINATIONS = 1500
_IF_BROKEN = 0.4
"""What is left of the confidence of a value in a broken rule."""


@dataclass(frozen=True)
class Outcome:
    rule: ValueRule
    holds: bool
    entities: tuple[int, ...]
    """Those that it was about, as indices into the prediction's."""
    row: int | None = None
    """An index into the prediction's rows, for a rule that each must keep."""


@dataclass(frozen=True)
class Rules:
    document: Document
    fields: Fields

    def outcomes(self, prediction: Prediction) -> Iterator[Outcome]:
        """Of each rule whose values are all there. An optional amount that is not counts as 0."""
        entities, fields = prediction.entities, self.fields
        for rule in rules_of(fields):
            single = [name for name in rule.names if not fields[name].column]
            own = [
                n
                for name in single
                for n in field_entities(name, fields[name], self.document, prediction)
            ]
            summed = {one.name for one in rule.variables if one.is_sum}
            cells = [n for row in prediction.rows for n in row if entities[n].label in summed]
            sums, table = self._sums([entities[n] for n in cells]), table_ruled_by(rule, fields)
            zeros = {
                n: 0.0 for n in rule.names if fields[n].optional and fields[n].type == "amount"
            }
            for number, row in prediction.rows_of(table).items() if table else [(None, ())]:
                used = [*own, *(n for n in row if entities[n].label in rule.names)]
                numbers = {entities[n].label: self._number(entities[n]) for n in used}
                if used + cells and (holds := rule.holds({**zeros, **sums, **numbers})) is not None:
                    yield Outcome(rule, holds, (*used, *cells), number)

    def with_doubts(self, prediction: Prediction) -> Prediction:
        """One of a broken rule's values is wrong, and nothing says which."""
        outcomes = list(self.outcomes(prediction))
        vouched = {
            n for one in outcomes if one.holds and one.rule.is_equation for n in one.entities
        }
        broken = [set(one.entities) for one in outcomes if not one.holds]
        doubted = {n for entities in broken for n in entities - vouched or entities}
        confidences = (
            sure * _IF_BROKEN if n in doubted else 1 - (1 - sure) / 10 if n in vouched else sure
            for n, sure in enumerate(prediction.confidences)
        )
        return replace(prediction, confidences=tuple(confidences))

    def bonuses(
        self,
        options: Mapping[str, Sequence[Entity]],
        scores: Mapping[str, NDArray[np.float64]],
        cells: Sequence[Entity],
    ) -> dict[str, NDArray[np.float64]]:
        """What to add to each option's score, for how well it goes with the other fields'.

        A field's `scores` are logs, with that of its absence last. `cells` are the tables'.
        """
        bonuses = {name: np.zeros(len(own)) for name, own in scores.items()}
        for rule in rules_of(self.fields):
            names = [one.name for one in rule.variables if not one.is_sum]
            if names and all(name in options for name in names):
                so_far = {name: scores[name] + bonuses[name] for name in names}
                sums = self._sums([one for one in cells if one.label in rule.names])
                for name, bonus in self._bonuses_of(rule, options, so_far, sums):
                    bonuses[name] += bonus
        return {name: bonus[:-1] - bonus[-1] for name, bonus in bonuses.items()}

    def _bonuses_of(
        self,
        rule: ValueRule,
        options: Mapping[str, Sequence[Entity]],
        scores: Mapping[str, NDArray[np.float64]],
        sums: Numbers,
    ) -> Iterator[tuple[str, NDArray[np.float64]]]:
        most = max(int(_MOST_COMBINATIONS ** (1 / len(scores))), 1)
        best = {name: np.argsort(-own, kind="stable")[:most] for name, own in scores.items()}
        numbers = [
            [self._number(options[name][n]) if n < len(options[name]) else None for n in best[name]]
            for name in scores
        ]
        worth = _EQUATION if rule.is_equation else _INEQUALITY
        each = (
            rule.holds({**sums, **dict(zip(scores, one, strict=True))}) for one in product(*numbers)
        )
        weights = np.exp([worth[holds] for holds in each]).reshape(list(map(len, numbers)))
        logs = [scores[name][best[name]] for name in scores]
        chances = [np.exp(one - np.logaddexp.reduce(one)) for one in logs]
        for axis, name in enumerate(scores):
            expected = np.moveaxis(weights, axis, 0)
            for others in reversed(chances[:axis] + chances[axis + 1 :]):
                expected = expected @ others
            bonus = np.full(len(scores[name]), worth[False])
            bonus[-1], bonus[best[name]] = 0, np.log(expected)
            yield name, bonus

    def _sums(self, cells: Sequence[Entity]) -> dict[str, float | None]:
        sums: dict[str, float | None] = {}
        for cell in cells:
            so_far, number = sums.get(key := f"sum({cell.label})", 0), self._number(cell)
            sums[key] = None if so_far is None or number is None else so_far + number
        return sums

    def _number(self, entity: Entity) -> float | None:
        text, field = self.document.text_of_entity(entity), self.fields[entity.label]
        return next(map(as_number, readings(text, field, self._conventions)), None)

    @cached_property
    def _conventions(self) -> Conventions:
        return conventions_of(self.document)


def as_number(value: Value) -> float | None:
    if isinstance(value, str):
        return None
    return float(value.toordinal() if isinstance(value, date) else value)
