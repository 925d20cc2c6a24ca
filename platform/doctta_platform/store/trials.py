"""A trial's record, which holds nothing from the target's labels, and which trial is best."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from doctta_platform.specs.search import Params
from doctta_platform.store.runs import OUT_OF_HOST_MEMORY, OUT_OF_MEMORY, WORKER_LOST, ValueMarks
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.metrics import Counts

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
    checked: list[dict[str, Counts]] = field(default_factory=list)
    calibration: Calibration | None = None
    lead: float | None = None
    """Over the source model, by the label-free rule. None under `source-val`."""
    objection: str = ""
    """Why that rule would not promote it."""
    ran_in: str = ""
    """The job with fewer trials that it was taken over from, if any."""
    values: ValueMarks = field(default_factory=ValueMarks)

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


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """Of the finished ones: without an objection, of the most merit, and then the earliest."""
    finished = (trial for trial in trials if trial.status == "finished")
    return max(
        finished, key=lambda trial: (not trial.objection, trial.merit, -trial.number), default=None
    )
