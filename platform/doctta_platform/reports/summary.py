"""A finished sweep. Its fields are the keys of `sweep --json`."""

from dataclasses import dataclass

from doctta_platform.specs.rules import Rule
from doctta_platform.specs.search import Params
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.fields.scoring import ValueScores


@dataclass(frozen=True)
class TrialSummary:
    number: int
    params: Params
    status: str
    note: str
    objective: float | None
    target: float | None
    kept_share: float | None
    seconds: float
    lead: float | None = None
    objection: str = ""
    value_f1: float | None = None
    """On the target, where the model has fields."""

    @classmethod
    def of(
        cls, trial: Trial, target: float | None, values: ValueScores | None = None
    ) -> "TrialSummary":
        return cls(
            number=trial.number,
            params=trial.params,
            status=trial.status,
            note=trial.note,
            objective=trial.objective,
            target=target,
            kept_share=trial.kept_share,
            seconds=round(trial.seconds, 1),
            lead=trial.lead,
            objection=trial.objection,
            value_f1=values.f1 if values else None,
        )


@dataclass(frozen=True)
class Scores:
    source: float | None
    adapted: float | None
    """The best trial's, whether or not it was promoted. None if no trial finished."""


@dataclass(frozen=True)
class TargetValues:
    source: ValueScores | None
    adapted: ValueScores | None


@dataclass(frozen=True)
class TargetScores(Scores):
    geometric_order: Scores
    """Empty for plain text and for questions."""
    metric: Metric = "entity_f1"
    exact_match: Scores | None = None
    """For key-value extraction."""
    values: TargetValues | None = None
    """Where the model has fields."""


@dataclass(frozen=True)
class Change:
    """In F1, from 0 to 100."""

    before: float
    after: float


@dataclass(frozen=True)
class FieldChange:
    field: str
    taught: Change | None
    """On the corrected documents that the new model learnt from, which flatters it."""
    checked: Change | None
    """On those that neither model learnt from."""
    changed_documents: int
    """Of the pile's, those on which the two give it different values."""


@dataclass(frozen=True)
class Learnt:
    """The new model beside the one that served."""

    before_version: int
    taught_documents: int
    checked_documents: int
    pile_documents: int
    fields: list[FieldChange]


@dataclass(frozen=True)
class SweepSummary:
    job: str
    tenant: str
    model: str
    method: str
    metric: Metric
    version: int | None
    """The version that serves now."""
    verdict: str
    reason: str
    source_version: int
    source_objective: float | None
    best_trial: int | None
    adapted_version: int | None
    trials: list[TrialSummary]
    target: TargetScores | None
    report: str
    anafora: str | None
    """For time expressions: a folder with the `source` and the `adapted` model's XML."""
    select: Rule = "source-val"
    """The default is for results stored before format 5."""
    templates: str | None = None
    """What was found among the target's documents, in a sentence."""
    learnt: Learnt | None = None
    """Where the job had corrections."""

    def objection_to(self, trial: TrialSummary) -> str:
        """Why it may not replace the source model, or nothing."""
        if trial.status != "finished" or self.select != "source-val":
            return trial.note or trial.objection
        if trial.objective is None:
            return "there are no labelled documents to judge it by"
        is_higher = trial.objective > (self.source_objective or 0)
        return "" if is_higher else "it scores no higher than the source model"

    def outcome_of(self, trial: TrialSummary) -> str:
        if trial.status != "finished":
            return trial.status
        if trial.number == self.best_trial and self.verdict == "promoted":
            return "promoted"
        return "refused" if self.objection_to(trial) else "passed"
