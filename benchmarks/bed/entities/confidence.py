"""How true a model's confidences are on a target: as they come, and calibrated in two ways."""

from collections.abc import Sequence
from dataclasses import replace

from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.grading import Grades, Marks
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tagging import Tagging

PRECISION = 0.9
CHECKED = 10

Pages = Sequence[Marks]


def fitted(pages: Pages) -> Calibration | None:
    return Calibration.fit([entity for page in pages for entity in page.entities])


def confidence(runs: Sequence[tuple[Pages, Calibration | None]]) -> dict[str, dict[str, float]]:
    """Each run is a model's marks on a target, and its calibration on the source's validation."""
    ways: dict[str, list[Marks]] = {"before": [], "on_validation": [], "on_checked_pages": []}
    for pages, calibration in runs:
        ways["before"] += pages
        ways["on_validation"] += _calibrated(pages, calibration)
        # Each ten pages in turn are the check set, and the rest are scored.
        turns = max(len(pages) // CHECKED, 2)
        for turn in range(turns):
            rest = [page for number, page in enumerate(pages) if number % turns != turn]
            checked = fitted(pages[turn::turns][:CHECKED])
            ways["on_checked_pages"] += _calibrated(rest, checked or calibration)
    return {way: _figures(pages) for way, pages in ways.items()}


def _figures(pages: Pages) -> dict[str, float]:
    """ECE; and of what `--precision` leaves unmarked, its share and how much of it is right."""
    grades = Grades(Tagging(), "given")
    for page in pages:
        grades.count(page)
    entities = [one for page in pages for one in page.entities]
    passed = [mark for confidence, mark in entities if confidence >= PRECISION]
    figures = {
        "ece": grades.ece,
        "unmarked": 100 * len(passed) / len(entities),
        "unmarked_right": 100 * sum(passed) / max(len(passed), 1),
    }
    return {name: round(value, 2) for name, value in figures.items()}


def _calibrated(pages: Pages, calibration: Calibration | None) -> list[Marks]:
    def one(page: Marks) -> Marks:
        raw = Prediction("", (), tuple(confidence for confidence, _ in page.entities), 0)
        new = calibrated(raw, calibration).confidences
        return replace(page, entities=[(a, b[1]) for a, b in zip(new, page.entities, strict=True)])

    return list(map(one, pages))
