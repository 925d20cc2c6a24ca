"""What is known of a trial without the target's labels, and which trial is best."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from doctta_platform.specs.search import Params
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.metrics import Tally
from doctta_platform.training.orders import OUT_OF_HOST_MEMORY, OUT_OF_MEMORY, WORKER_LOST, Outcome

MAX_TAG_SHIFT = 0.25

Status = Literal["finished", "stopped", "collapsed", "failed"]


@dataclass(frozen=True)
class Trial:
    number: int
    params: Params
    status: Status
    objective: float | None
    """The task's main metric on the source validation split."""
    note: str
    """Why a trial that is not `finished` cannot win."""
    tag_shares: dict[str, float]
    epochs: list[dict[str, float]]
    seconds: float
    curve: list[dict[str, float]] = field(default_factory=list)
    checked: list[dict[str, Tally]] = field(default_factory=list)
    calibration: Calibration | None = None
    lead: float | None = None
    """Over the source model, by the label-free rule. None under `source-val`."""
    objection: str = ""
    """Why that rule would not promote it."""

    @property
    def merit(self) -> float | None:
        """By the job's rule."""
        return self.objective if self.lead is None else self.lead

    @property
    def ran_out_of_memory(self) -> bool:
        """Unlike other failures, it may not recur with other resources."""
        return self.note.startswith((OUT_OF_MEMORY, OUT_OF_HOST_MEMORY, WORKER_LOST))

    @property
    def kept_share(self) -> float | None:
        """The share of words that kept their pseudo-label, over the whole run."""
        shares = [epoch["kept_share"] for epoch in self.epochs if "kept_share" in epoch]
        return sum(shares) / len(shares) if shares else None


def tag_shift(before: Mapping[str, float], after: Mapping[str, float]) -> float:
    """The least share of words that must change tag to turn one mix into the other."""
    return sum(abs(before[tag] - after[tag]) for tag in before) / 2


def judge_trial(
    number: int, params: Params, outcome: Outcome, source: Outcome, planned_epochs: int
) -> Trial:
    """The validation split cannot see the target, so the target's tag mix is checked too."""
    status: Status = "finished"
    note = ""
    if outcome.failure:
        status, note = "failed", outcome.failure
    elif (shift := tag_shift(source.tag_shares, outcome.tag_shares)) > MAX_TAG_SHIFT:
        status, note = "collapsed", f"the target's tag mix moved by {shift:.0%}"
    elif len(outcome.epochs) < planned_epochs:
        status, note = "stopped", f"far below the source after epoch {len(outcome.epochs)}"
    return Trial(
        number=number,
        params=params,
        status=status,
        objective=outcome.validation_f1,
        note=note,
        tag_shares=outcome.tag_shares,
        epochs=outcome.epochs,
        seconds=outcome.seconds,
        curve=outcome.curve,
        checked=outcome.checked,
        calibration=outcome.calibration,
    )


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """Of the finished ones: without an objection, of the most merit, and then the earliest."""
    finished = (trial for trial in trials if trial.status == "finished")
    return max(
        finished, key=lambda trial: (not trial.objection, trial.merit, -trial.number), default=None
    )
