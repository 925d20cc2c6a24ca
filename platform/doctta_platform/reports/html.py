"""A sweep's report: one HTML file that runs no script and loads nothing else."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from doctta_platform import legacy
from doctta_platform.filesystem.paths import whole_file
from doctta_platform.reports import charts
from doctta_platform.reports.changes import ChangedPage, LabelCount
from doctta_platform.reports.deciding import what_decided
from doctta_platform.reports.sheets import colours_for
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.reports.tables import findings, learnt_table, trial_table
from doctta_platform.reports.template_pages import NO_FIELD, TemplatePage
from doctta_platform.reports.wording import glossary, headline
from doctta_platform.specs.search import Space
from doctta_platform.specs.tasks import unit_of
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.grading import Grades

_CURVES = {
    "loss": "Total loss",
    "kept_share": "Share of pseudo-labels kept",
    "pseudo_label": "Pseudo-label loss",
    "mvlm": "Masked-word loss",
}


@dataclass(frozen=True)
class Report:
    summary: SweepSummary
    notes: Sequence[str]
    space: Space
    trials: Sequence[Trial]
    importances: Mapping[str, float]
    """Empty where the trials are too few to say."""
    shown_trial: int | None
    """The best one or, if none finished soundly, the one that came closest."""
    source_curve: charts.Curve
    labels: Sequence[str]
    mix: Sequence[LabelCount]
    documents: int
    changed_documents: int
    pages: Sequence[ChangedPage]
    grades: Mapping[str, Grades]
    """The source's and the adapted model's. Empty if the target has no labels."""
    templates: Sequence[TemplatePage] = ()


def write_report(report: Report, file: Path) -> None:
    loader = PackageLoader("doctta_platform.reports", "templates")
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    summary, unit = report.summary, unit_of(report.summary.metric)
    header, rows = trial_table(summary)
    passed = {one.number for one in summary.trials if not summary.objection_to(one)}
    source = summary.source_objective or 0
    drawn = (
        mark.label for page in report.pages for view in page.views.values() for mark, _ in view
    )
    page = templates.get_template("sweep.html").render(
        report=report,
        summary=summary,
        unit=unit,
        headline=headline(summary),
        findings=findings(summary),
        deciding=what_decided(summary, report.trials),
        has_crosses=any(
            one.merit is not None and one.number not in passed for one in report.trials
        ),
        glossary=partial(glossary, method=summary.method, settings=report.space),
        learnt=summary.learnt and learnt_table(summary.learnt),
        header=header,
        rows=rows,
        colours={NO_FIELD: "#888888"} | colours_for(list(dict.fromkeys([*report.labels, *drawn]))),
        setting_charts=[
            charts.setting_chart(
                name, axis, report.trials, summary.best_trial, passed, source, unit
            )
            for name, axis in report.space.items()
            if len(report.trials) > 1
        ],
        curve_charts=_curve_charts(report),
        calibration_charts=[
            chart(report.grades)
            for chart in (charts.reliability_chart, charts.confidence_chart)
            if report.grades
        ],
    )
    with whole_file(file) as stream:
        stream.write(page.encode())


def _curve_charts(report: Report) -> list[str]:
    curves = {
        trial.number: trial.curve or legacy.curve_of_epochs(trial.epochs) for trial in report.trials
    }
    logged = {key for curve in curves.values() for point in curve for key in point}
    drawn = [
        charts.curve_chart(title, key, curves, report.shown_trial)
        for key, title in _CURVES.items()
        if key in logged
    ]
    if report.source_curve:
        drawn.append(
            charts.curve_chart("Source training loss", "loss", {0: report.source_curve}, 0)
        )
    return drawn
