"""Printing what a job gives back."""

from typing import Any

from doctta_platform.cli.output import print_json, print_table, printable


def print_result(result: Any, as_json: bool) -> None:
    """Of `train`, `sweep`, `compare` or `predict`, or the job itself where it was detached."""
    from doctta_platform.jobs.status import JobView
    from doctta_platform.model_ops.predicting import Written
    from doctta_platform.pipelines.compare import ComparisonTable
    from doctta_platform.pipelines.train import Trained
    from doctta_platform.reports.comparison import as_markdown
    from doctta_platform.reports.tables import findings, learnt_table, trial_table, value_table

    if as_json:
        print_json(result.rows if isinstance(result, ComparisonTable) else result)
    elif isinstance(result, JobView):
        print(f"Job {result.job} is {result.status}.")
        print(
            f"Follow it: doctta-platform jobs logs --follow {result.job} --tenant {result.tenant}"
        )
    elif isinstance(result, Written):
        print(printable(f"Wrote the results of {result.documents} documents to {result.output}"))
    elif isinstance(result, ComparisonTable):
        print(as_markdown(result.rows), end="")
    elif isinstance(result, Trained):
        if result.values:
            print_table(*value_table(result.values))
            print(f"On the validation split: {result.values}")
        print(f"{result.model}: {result.reason}")
    else:
        if result.learnt:
            print(f"Version {result.learnt.before_version} -> the new model:")
            print_table(*learnt_table(result.learnt))
        if not result.learnt or len(result.trials) > 1:
            print_table(*trial_table(result))
        print(f"Verdict: {result.verdict}", *findings(result), sep="\n")
        print(f"Report: {result.report}")
