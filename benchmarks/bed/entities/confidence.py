"""How true a model's confidences are on a target: as they come, and calibrated in two ways."""

from collections.abc import Sequence
from dataclasses import replace

from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.grading import Grades, Marks, calibration_by
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tagging import Tagging

PRECISION = 0.9
CHECKED = 10

Pages = Sequence[Marks]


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
            checked = calibration_by(pages[turn::turns][:CHECKED])
            ways["on_checked_pages"] += _calibrated(rest, checked or calibration)
    return {way: _figures(pages) for way, pages in ways.items()}


def _figures(pages: Pages) -> dict[str, float]:
    """ECE; and of what `--precision` leaves unmarked, its share and how much of it is right."""
    grades = Grades(Tagging(), "given")
    for page in pages:
        grades.count(page)
    entities = [one for page in pages for one in page.entities]
    passed = [mark for _, confidence, mark in entities if confidence >= PRECISION]
    figures = {
        "ece": grades.ece,
        "unmarked": 100 * len(passed) / len(entities),
        "unmarked_right": 100 * sum(passed) / max(len(passed), 1),
    }
    return {name: round(value, 2) for name, value in figures.items()}


def _calibrated(pages: Pages, calibration: Calibration | None) -> list[Marks]:
    def one(page: Marks) -> Marks:
        raw = Prediction("", (), tuple(confidence for _, confidence, _ in page.entities), 0)
        new = calibrated(raw, calibration).confidences
        pairs = zip(page.entities, new, strict=True)
        return replace(page, entities=[(label, sure, mark) for (label, _, mark), sure in pairs])

    return list(map(one, pages))
