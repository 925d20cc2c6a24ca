"""Which of a document's values need a person, and why."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from doctta_platform.documents.document import Document
from doctta_platform.documents.values import Conventions, read_value
from doctta_platform.specs.fields import Fields, heading_of, tables_of
from doctta_platform.tasks.fields.rules import Outcome, Rules
from doctta_platform.tasks.fields.scoring import conventions_for, field_entities
from doctta_platform.tasks.predictions import Prediction

USUAL_PRECISION = 0.95
_A_RIVAL = 0.1
_UNFAMILIAR = 0.5


@dataclass(frozen=True)
class Standing:
    """Of a field, a table as a whole, or one of its rows."""

    name: str
    confidence: float = 1
    fault: str | None = None
    """Such a thing is flagged at any precision."""
    why_unsure: str = ""
    row: int | None = None
    """Among its table's, from 0."""

    def reason(self, precision: float) -> str | None:
        """None if it may pass."""
        if self.fault or self.confidence >= precision:
            return self.fault
        return f"its confidence is {int(100 * self.confidence)}%{self.why_unsure}"


@dataclass(frozen=True)
class Inspector:
    document: Document
    prediction: Prediction
    """Calibrated."""
    fields: Fields

    def standings(self) -> Iterator[Standing]:
        for name, field in self.fields.items():
            if not field.column:
                own = field_entities(name, field, self.document, self.prediction, self._conventions)
                absent = Standing(name, fault=None if field.optional else "it was not found")
                yield self._of_entities(name, own, self._broken_by(own)) if own else absent
        for table, columns in tables_of(self.fields).items():
            rows = self.prediction.rows_of(table)
            if not rows and not all(one.optional for one in columns.values()):
                yield Standing(table, fault="no row was found")
            for number, (index, row) in enumerate(rows.items()):
                broken = (one for one in self._broken_by(row) if one.row in (None, index))
                standing = self._of_entities(table, row, broken)
                filled = {self.prediction.entities[n].label for n in row}
                empty = (n for n, one in columns.items() if not (one.optional or n in filled))
                lack = next((f"it has no {heading_of(name)}" for name in empty), None)
                yield replace(standing, fault=standing.fault or lack, row=number)

    def _of_entities(self, name: str, own: Sequence[int], broken: Iterable[Outcome]) -> Standing:
        document, found = self.document, self.prediction
        faults = []
        for entity in (found.entities[n] for n in own):
            text, field = document.text_of_entity(entity), self.fields[entity.label]
            if reason := read_value(text, field, self._conventions).reason:
                faults.append(f"{heading_of(entity.label)}: {reason}" if field.column else reason)
        faults += [f"it breaks the rule {one.rule.text}" for one in broken]
        others = zip(found.alternatives, found.alternative_confidences, strict=True)
        rival = next((one for one, sure in others if one.label == name and sure >= _A_RIVAL), None)
        why = f'; it may be "{document.text_of_entity(rival)}"' if rival else ""
        why += "; the template is unfamiliar" * (found.familiarity < _UNFAMILIAR)
        confidence = round(min(found.confidences[n] for n in own), 4)
        return Standing(name, confidence, next(iter(faults), None), why)

    def _broken_by(self, entities: Sequence[int]) -> list[Outcome]:
        return [outcome for n in entities for outcome in self._broken.get(n, ())]

    @cached_property
    def _broken(self) -> dict[int, list[Outcome]]:
        broken: dict[int, list[Outcome]] = {}
        for outcome in Rules(self.document, self.fields).outcomes(self.prediction):
            for index in () if outcome.holds else outcome.entities:
                broken.setdefault(index, []).append(outcome)
        return broken

    @cached_property
    def _conventions(self) -> Conventions:
        return conventions_for(self.document, self.fields.values())


@dataclass(frozen=True)
class Untouched:
    """What would pass with no flag at `precision`. The rest run from 0 to 100."""

    precision: float
    documents: float
    documents_wrong: float | None
    """Of those that pass, the share with any wrong value. None if none passes."""
    values: float
    values_right: float | None

    @classmethod
    def of(
        cls,
        documents: Sequence[tuple[Sequence[tuple[Standing, bool | None]], bool]],
        precision: float,
    ) -> "Untouched | None":
        """Each document, and each of its standings, comes with whether it is right."""
        marked = [pair for own, _ in documents for pair in own if pair[1] is not None]
        if not marked:
            return None
        values = [bool(right) for standing, right in marked if not standing.reason(precision)]
        passed = [ok for own, ok in documents if not any(one.reason(precision) for one, _ in own)]
        return cls(
            precision,
            100 * len(passed) / len(documents),
            100 * passed.count(False) / len(passed) if passed else None,
            100 * len(values) / len(marked),
            100 * sum(values) / len(values) if values else None,
        )

    def __str__(self) -> str:
        text = f"At precision {self.precision:g}, {self.documents:.0f}% of documents pass untouched"
        if self.documents_wrong is not None:
            text += f", and {self.documents_wrong:.0f}% of those have a wrong value"
        text += f". {self.values:.0f}% of values are unflagged"
        if self.values_right is not None:
            text += f", and {self.values_right:.0f}% of those are right"
        return f"{text}."


def as_share(precision: float) -> float:
    """Above 1 it is a percentage."""
    return precision / 100 if precision > 1 else precision
