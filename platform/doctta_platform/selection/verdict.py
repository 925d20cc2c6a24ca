"""Whether a sweep's best trial should serve. All scores are on the source validation split."""

from dataclasses import dataclass
from typing import Literal

from doctta_platform.selection.trials import Trial


@dataclass(frozen=True)
class Scored:
    version: int
    f1: float
    pages_seen: int = 0
    """Validation pages that this version was trained on, under another split."""


@dataclass(frozen=True)
class Decision:
    serve: Literal["trial", "source", "unchanged"]
    save_trial: bool
    reason: str


def decide_unvalidated(best: Trial | None) -> Decision:
    """With no labelled documents there is no evidence, so a person decides."""
    if best is None:
        return Decision("unchanged", False, "No trial finished soundly, so nothing changes.")
    return Decision(
        "unchanged",
        True,
        "There are no labelled documents to judge the adapted model by, so it is saved but not"
        " promoted. Look at the pages in the report, or name labelled ones with --validation.",
    )


def decide(
    best: Trial | None, source: Scored, serving: Scored, unit: str = "F1", oracle: bool = False
) -> Decision:
    """The highest score serves, and a tie leaves things as they are."""
    if oracle:
        reason = "A model trained on the target's labels is an upper bound, and is never promoted."
        return Decision("unchanged", False, reason)
    trial_f1 = best.objective if best and best.objective is not None else 0.0
    beats_source = best is not None and trial_f1 > source.f1
    if best is None:
        reason = "No trial finished soundly"
    else:
        comparison = "beat" if beats_source else "did not beat"
        reason = (
            f"The best trial, number {best.number}, {comparison} the source model"
            f" on the validation split ({trial_f1:.2f} against {source.f1:.2f} {unit})"
        )

    if beats_source and trial_f1 > serving.f1:
        return Decision("trial", True, f"{reason}.")
    if serving.version == source.version:
        return Decision("unchanged", False, f"{reason}, so the source model keeps serving.")
    incumbent = f"version {serving.version} ({serving.f1:.2f} {unit})"
    if not beats_source and source.f1 > serving.f1:
        return Decision("source", False, f"{reason}, so the source model replaces {incumbent}.")
    reason = f"{reason}; {incumbent} scores as well, and keeps serving."
    if serving.pages_seen:
        reason += (
            f" It was trained on {serving.pages_seen} of these validation pages, which flatters"
            " it: use `models promote` to replace it all the same."
        )
    return Decision("unchanged", beats_source, reason)
