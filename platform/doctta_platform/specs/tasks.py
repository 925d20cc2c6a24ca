"""The four tasks, and what each is judged by."""

from typing import Literal

Task = Literal["entities", "key-value", "qa", "time"]
Metric = Literal["entity_f1", "exact_match", "anls", "span_f1"]

MAIN_METRIC: dict[Task, Metric] = {
    "entities": "entity_f1",
    "key-value": "entity_f1",
    "qa": "anls",
    "time": "span_f1",
}


def unit_of(metric: Metric) -> str:
    """What stands after a score in a sentence."""
    return "ANLS" if metric == "anls" else "F1"
