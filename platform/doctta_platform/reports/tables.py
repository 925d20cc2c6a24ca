"""A sweep in words and cells, the same for the terminal and the HTML report."""

from doctta_platform.reports.summary import Change, Learnt, Scores, SweepSummary
from doctta_platform.specs.search import Value
from doctta_platform.specs.tasks import unit_of
from doctta_platform.tasks.fields.scoring import ValueScores


def trial_table(summary: SweepSummary) -> tuple[list[str], list[list[str]]]:
    """The header and the rows: the source model, then each trial."""
    keys, unit = list(summary.trials[0].params), unit_of(summary.metric)
    header = ["trial", *(key.replace("_", " ") for key in keys)]
    header += ["labels kept", f"valid. {unit}", "lead", f"target {unit}", "status"]
    on_target = summary.target.source if summary.target else None
    values = summary.target.values if summary.target else None
    rows = [
        [
            "source",
            *[""] * len(keys),
            "",
            _score(summary.source_objective),
            "",
            _score(on_target),
            "",
        ]
    ]
    for trial in summary.trials:
        rows.append(
            [
                str(trial.number),
                *(_setting(trial.params[key]) for key in keys),
                "-" if trial.kept_share is None else f"{trial.kept_share:.0%}",
                _score(trial.objective),
                "-" if trial.lead is None else f"{trial.lead:+z.1f}",
                _score(trial.target),
                summary.outcome_of(trial),
            ]
        )
    if values and values.source:
        column = [
            "value F1",
            _score(values.source.f1),
            *(_score(t.value_f1) for t in summary.trials),
        ]
        for row, cell in zip([header, *rows], column, strict=True):
            row.insert(-2, cell)
    return header, rows


def value_table(values: ValueScores) -> tuple[list[str], list[list[str]]]:
    rows = [
        [name, str(one.support), *map(_score, (one.precision, one.recall, one.f1))]
        for name, one in values.fields.items()
    ]
    return ["field", "values", "precision", "recall", "value F1"], rows


def learnt_table(learnt: Learnt) -> tuple[list[str], list[list[str]]]:
    def arrow(change: Change | None) -> str:
        return f"{change.before:.0f} -> {change.after:.0f}" if change else "-"

    header = [
        "field",
        f"F1 on the {learnt.taught_documents} trained on",
        f"F1 on the {learnt.checked_documents} held out",
        f"changed, of {learnt.pile_documents} unlabelled",
    ]
    rows = [
        [one.field, arrow(one.taught), arrow(one.checked), str(one.changed_documents)]
        for one in learnt.fields
    ]
    if not learnt.checked_documents:
        for row in (header, *rows):
            del row[2]
    return header, rows


def findings(summary: SweepSummary) -> list[str]:
    lines = [summary.reason, f"{summary.model} version {summary.version} serves."]
    if summary.adapted_version not in (None, summary.version):
        lines.append(
            f"The adapted model is version {summary.adapted_version}, and `models diff` shows what"
            " it would change. To serve it:"
            f" doctta-platform models promote {summary.model} {summary.adapted_version}"
        )
    if summary.templates:
        lines.append(summary.templates)
    if (target := summary.target) and (values := target.values):
        lines.append(f"Source model on the target: {values.source}")
        lines += [f"Adapted model on the target: {values.adapted}"] * bool(values.adapted)
    if target:
        name = {"entity_f1": "entity F1", "span_f1": "span F1"}.get(target.metric, "ANLS")
        lines.append(f"Target {name}: {_change(target)}")
        if target.exact_match:
            lines.append(f"Values matched exactly: {_change(target.exact_match)}")
        if target.geometric_order.source is not None:
            lines.append(f"With the words in geometric order: {_change(target.geometric_order)}")
    if summary.anafora:
        lines.append(f"Anafora XML: {summary.anafora}")
    return lines


def _change(scores: Scores) -> str:
    if scores.source is None or scores.adapted is None:
        return f"source {_score(scores.source)}"
    gain = scores.adapted - scores.source
    return f"source {_score(scores.source)}, adapted {_score(scores.adapted)} ({gain:+z.1f})"


def _score(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def _setting(value: Value) -> str:
    return f"{value:.2g}" if isinstance(value, float) else str(value)
