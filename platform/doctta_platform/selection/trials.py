"""Whether a trial finished soundly."""

from doctta_platform.specs.search import Params
from doctta_platform.store.runs import RunResult
from doctta_platform.store.trials import Status, Trial
from doctta_platform.tasks.predictions import total_variation

MAX_TAG_SHIFT = 0.25


def judge_trial(
    number: int, params: Params, outcome: RunResult, source: RunResult, planned_epochs: int
) -> Trial:
    """The validation split cannot see the target, so the target's tag mix is checked too."""
    status: Status = "finished"
    note = ""
    if outcome.failure:
        status, note = "failed", outcome.failure
    elif (shift := total_variation(source.tag_shares, outcome.tag_shares)) > MAX_TAG_SHIFT:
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
