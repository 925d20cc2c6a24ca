"""The names of the tasks and of their metrics. `tasks/` has what they mean."""

from typing import Literal

TaskName = Literal["entities", "key-value", "qa", "time"]
Metric = Literal["entity_f1", "exact_match", "anls", "span_f1"]


def unit_of(metric: Metric) -> str:
    """What stands after a score in a sentence."""
    return "ANLS" if metric == "anls" else "F1"
