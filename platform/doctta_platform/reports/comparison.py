"""A comparison of methods as the papers' kind of table."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any

from doctta_platform.specs.tasks import Metric, unit_of


@dataclass(frozen=True)
class Run:
    """One method with one seed."""

    job: str
    seed: int
    source_seed: int
    score: float | None
    """On the target. None if the run failed."""
    source: float | None
    """Its own source model's score on the target."""
    validation: float | None
    source_validation: float | None
    status: str
    note: str
    kept_share: float | None
    seconds: float
    settings: dict[str, Any]
    value_f1: float | None = None
    """This and the next are on the target, where the model has fields."""
    source_value_f1: float | None = None


@dataclass(frozen=True)
class Row:
    """Its fields are the keys of `compare --json`."""

    method: str
    metric: Metric
    mean: float | None
    """None unless every seed has a score: leaving failures out would flatter the method."""
    deviation: float | None
    """The sample standard deviation; None for one seed."""
    gain: float | None
    """Over each run's own source model."""
    scores: list[float | None]
    runs: list[Run]
    value_f1: float | None = None
    """The mean, where the model has fields."""

    @classmethod
    def of(cls, method: str, metric: Metric, runs: Sequence[Run]) -> "Row":
        scores = [run.score for run in runs if run.score is not None]
        sources = [run.source for run in runs if run.source is not None]
        whole = len(scores) == len(sources) == len(runs)
        values = [run.value_f1 for run in runs if run.value_f1 is not None]
        return cls(
            method=method,
            metric=metric,
            mean=mean(scores) if whole else None,
            deviation=stdev(scores) if whole and len(runs) > 1 else None,
            gain=mean(scores) - mean(sources) if whole else None,
            scores=[run.score for run in runs],
            runs=list(runs),
            value_f1=mean(values) if len(values) == len(runs) else None,
        )


def as_markdown(rows: Sequence[Row]) -> str:
    header = ["method", f"target {unit_of(rows[0].metric)}", "gain", *_seed_columns(rows)]
    has_values = any(row.value_f1 is not None for row in rows)
    header[1:1] = ["value F1"] * has_values
    lines = [header, ["---"] * len(header)]
    for row in rows:
        spread = "" if row.deviation is None else f" ± {row.deviation:.2f}"
        gain = "" if row.gain is None else f"{row.gain:+z.2f}"
        scores = [_score(score, "failed") for score in row.scores]
        values = [_score(row.value_f1, "failed")] * has_values
        lines.append([row.method, *values, _score(row.mean, "failed") + spread, gain, *scores])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def as_csv(rows: Sequence[Row]) -> str:
    """No cell can be a formula: a row's label starts with a method's name."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["method", "metric", "mean", "deviation", "gain", *_seed_columns(rows)])
    for row in rows:
        figures = (row.mean, row.deviation, row.gain, *row.scores)
        writer.writerow([row.method, row.metric, *(_score(figure, "") for figure in figures)])
    return text.getvalue()


def _seed_columns(rows: Sequence[Row]) -> list[str]:
    return [f"seed {run.seed}" for run in rows[0].runs]


def _score(score: float | None, missing: str) -> str:
    return missing if score is None else f"{score:z.2f}"
