"""The sweep's report: one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from doctta_platform.reports.summary import SweepSummary
from doctta_platform.reports.tables import findings, trial_table


def write_report(summary: SweepSummary, file: Path) -> None:
    loader = PackageLoader("doctta_platform.reports", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    header, rows = trial_table(summary)
    page = templates.get_template("sweep.html").render(
        summary=summary, findings=findings(summary), header=header, rows=rows
    )
    file.write_text(page, encoding="utf-8")
