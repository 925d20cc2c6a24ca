"""Whether a new model should serve, and a sentence that says why."""

from dataclasses import dataclass, replace
from typing import Literal

from doctta_platform.selection.evidence import (
    MOST_VALIDATION_DROP,
    Candidate,
    Comparison,
    checked_harm,
)
from doctta_platform.selection.expected_values import TRUSTWORTHY, ValueComparison, expected_f1
from doctta_platform.specs.rules import Rule


@dataclass(frozen=True)
class Baseline:
    version: int
    candidate: Candidate
    pages_seen: int = 0
    """Validation pages that this version was trained on, under another split."""

    @property
    def f1(self) -> float:
        return self.candidate.validation or 0.0


@dataclass(frozen=True)
class Decision:
    serve: Literal["trial", "source", "unchanged"]
    save_trial: bool
    reason: str

    def left_to_a_person(self) -> "Decision":
        if self.serve == "unchanged":
            return self
        reason = f"{self.reason} This tenant promotes by hand, so nothing changes yet."
        return replace(self, serve="unchanged", reason=reason)


ORACLE = Decision(
    "unchanged",
    False,
    "A model trained on the target's labels is an upper bound, and is never promoted.",
)


def compare(new: Candidate, baseline: Candidate) -> Comparison | ValueComparison:
    by_values = new.values.expected is not None and baseline.values.expected is not None
    return (ValueComparison if by_values else Comparison).of(new, baseline)


def decide(
    best: tuple[int, Candidate] | None,
    source: Baseline,
    serving: Baseline,
    rule: Rule,
    unit: str = "F1",
) -> Decision:
    """`best` is a trial's number, and what is known of its model."""
    if best is None:
        return _without_trial("No trial finished soundly.", source, serving, rule)
    trial = f"The best trial, number {best[0]},"
    if rule == "source-val":
        return _by_validation(trial, best[1], source, serving, unit)
    decision = _by_evidence(trial, best[1], source, serving)
    scores = [one for one in map(expected_f1, (best[1], source.candidate)) if one is not None]
    if scores and max(scores) < TRUSTWORTHY:
        warning = (
            " Warning: these pages are so unlike the source's that neither model can be trusted:"
            f" the better one's expected value F1 is {max(scores):.0f}. Check their values, and"
            " correct a few for `learn`."
        )
        return replace(decision, reason=decision.reason + warning)
    return decision


def judge_training(
    new: Baseline, old: Baseline | None, unit: str, checked: bool
) -> tuple[str, bool]:
    """A sentence without its full stop, and whether a newly trained version may serve."""
    ours, theirs = new.f1, old.f1 if old else 0
    if new.candidate.values.validation and (old is None or old.candidate.values.validation):
        ours, theirs, unit = new.candidate.score, old.candidate.score if old else 0, "value F1"
    reason = f"Version {new.version} scores {ours:.1f} {unit} on the validation split"
    if old is None:
        return reason, True
    reason += f", against {theirs:.1f} for version {old.version}"
    if theirs > ours:
        seen = f", which was trained on {old.pages_seen} of its documents" * bool(old.pages_seen)
        return f"{reason}{seen}. That one keeps serving; `models promote` would replace it", False
    if harm := checked and checked_harm(old.candidate.checked, new.candidate.checked):
        return f"{reason}. But {harm}, so that one keeps serving", False
    return reason, True


def _by_evidence(trial: str, new: Candidate, source: Baseline, serving: Baseline) -> Decision:
    against_source = compare(new, source.candidate)
    if objection := against_source.objection():
        reason = f"{trial} is not trusted over the source model: {objection}."
        return _without_trial(reason, source, serving, "label-free")
    reason = f"{trial} beat the source model: {against_source.support()}."
    if serving.version == source.version:
        return Decision("trial", True, reason)
    against_serving = compare(new, serving.candidate)
    if objection := against_serving.objection():
        reason += f" But it is not trusted over version {serving.version}: {objection}."
        return Decision("unchanged", True, reason + _flattery(serving))
    return Decision("trial", True, f"{reason} It also beat version {serving.version}.")


def _without_trial(reason: str, source: Baseline, serving: Baseline, rule: Rule) -> Decision:
    harm = checked_harm(serving.candidate.checked, source.candidate.checked)
    takes_over = source.candidate.score > serving.candidate.score and not harm
    if takes_over and rule == "label-free":
        # An adapted version may well validate lower, so that alone does not unseat it.
        found = compare(source.candidate, serving.candidate)
        far_better = found.validation > MOST_VALIDATION_DROP and found.lead > 0
        takes_over = far_better or not found.objection()
    if takes_over:
        reason += f" The source model does better than version {serving.version}."
    return Decision("source" if takes_over else "unchanged", False, reason)


def _by_validation(
    trial: str, new: Candidate, source: Baseline, serving: Baseline, unit: str
) -> Decision:
    """The papers' rule: the highest score serves, and a tie leaves things as they are."""
    if new.validation is None:
        return Decision(
            "unchanged",
            True,
            "There are no labelled documents to judge the adapted model by, so it is saved but not"
            " promoted. Look at the pages in the report, or name labelled ones with --validation.",
        )
    scores = f"on the validation split ({new.validation:.2f} against {source.f1:.2f} {unit})"
    if new.validation <= source.f1:
        reason = f"{trial} did not beat the source model {scores}."
        return _without_trial(reason, source, serving, "source-val")
    reason = f"{trial} beat the source model {scores}"
    if new.validation <= serving.f1:
        reason += f"; version {serving.version} scores {serving.f1:.2f}, and keeps serving."
        return Decision("unchanged", True, reason + _flattery(serving))
    for baseline in (source, serving):
        if harm := checked_harm(baseline.candidate.checked, new.checked):
            return Decision("unchanged", True, f"{reason}, but {harm}.")
    return Decision("trial", True, f"{reason}.")


def _flattery(serving: Baseline) -> str:
    return (
        f" It was trained on {serving.pages_seen} of these validation pages, which flatters"
        " it: use `models promote` to replace it all the same."
    ) * bool(serving.pages_seen)
