"""A sweep in words and cells, the same for the terminal and the HTML report."""

from doctta_platform.reports.summary import Scores, SweepSummary
from doctta_platform.specs.job import Value


def trial_table(summary: SweepSummary) -> tuple[list[str], list[list[str]]]:
    """The header and the rows: the source model, then each trial."""
    keys = list(summary.trials[0].params)
    header = ["trial", *(key.replace("_", " ") for key in keys)]
    header += ["labels kept", "valid. F1", "target F1", "status"]
    source_f1 = summary.target.source if summary.target else None
    rows = [["source", *[""] * len(keys), "", _f1(summary.source_objective), _f1(source_f1), ""]]
    for trial in summary.trials:
        rows.append(
            [
                str(trial.number),
                *(_setting(trial.params[key]) for key in keys),
                "-" if trial.kept_share is None else f"{trial.kept_share:.0%}",
                _f1(trial.objective),
                _f1(trial.target),
                "best" if trial.number == summary.best_trial else trial.status,
            ]
        )
    return header, rows


def findings(summary: SweepSummary) -> list[str]:
    lines = [summary.reason, f"{summary.model} version {summary.version} serves."]
    if summary.target:
        lines.append(f"Target entity F1: {_change(summary.target)}")
        lines.append(
            f"With the words in geometric order: {_change(summary.target.geometric_order)}"
        )
    return lines


def _change(scores: Scores) -> str:
    if scores.source is None or scores.adapted is None:
        return f"source {_f1(scores.source)}"
    gain = scores.adapted - scores.source
    return f"source {_f1(scores.source)}, best trial {_f1(scores.adapted)} ({gain:+z.1f})"


def _f1(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def _setting(value: Value) -> str:
    return f"{value:.2g}" if isinstance(value, float) else str(value)
