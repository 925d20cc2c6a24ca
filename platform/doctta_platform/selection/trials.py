"""When a trial is stopped early, and whether it finished soundly."""

from collections.abc import Iterable
from statistics import median

from doctta_platform.specs.search import Params, SearchSettings
from doctta_platform.store.runs import RunResult, validation_scores
from doctta_platform.store.trials import Status, Trial
from doctta_platform.tasks.predictions import total_variation

MAX_TAG_SHIFT = 0.25
_TRIALS_TO_PRUNE, _PRUNING_MARGIN = 3, 1.0


def judge_trial(
    number: int, params: Params, outcome: RunResult, source: RunResult, planned_epochs: int
) -> Trial:
    """The validation split cannot see the target, so the target's tag mix is checked too.

    But on a new template a model that finds its fields rightly tags far more than its source.
    """
    shift = total_variation(source.tag_shares, outcome.tag_shares)
    status: Status = "finished"
    note = ""
    if outcome.failure:
        status, note = "failed", outcome.failure
    elif shift > MAX_TAG_SHIFT and not outcome.values.expected:
        status, note = "collapsed", f"the target's tag mix moved by {shift:.0%}"
    elif len(outcome.epochs) < planned_epochs:
        status, note = "stopped", f"too far behind after epoch {len(outcome.epochs)}"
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
        values=outcome.values,
    )


def floors_by_epoch(
    search: SearchSettings, source: float | None, earlier: Iterable[Trial], epochs: int
) -> tuple[float, ...]:
    """The validation scores under which a trial is stopped: far below the source, or pruned.

    They are fixed before it starts, so the result does not depend on which trial runs faster.
    """
    if source is None or search.stop_below >= 100:
        return ()
    curves = [validation_scores(trial.epochs) for trial in earlier] if search.prune else []

    def floor(epoch: int) -> float:
        scores = [curve[epoch] for curve in curves if epoch < len(curve)]
        usual = min(median(scores), source) if len(scores) >= _TRIALS_TO_PRUNE else 0
        return max(source - search.stop_below, usual - _PRUNING_MARGIN)

    return tuple(map(floor, range(epochs)))
