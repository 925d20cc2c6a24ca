"""`doctta-platform sweep`, and `adapt`, which is a sweep of one trial."""

from contextlib import suppress
from typing import Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.due import adapt_due
from doctta_platform.cli.option_groups import JobOptions
from doctta_platform.cli.options import (
    JobArgument,
    QuestionsOption,
    RulesOption,
    ValidationOption,
)
from doctta_platform.cli.output import print_json
from doctta_platform.cli.results import print_result
from doctta_platform.errors import UserError
from doctta_platform.specs.rules import DEFAULT_RULE, Rule

SelectOption = Annotated[
    Rule | None,
    typer.Option(
        case_sensitive=False,
        help="How trials are ranked and judged. source-val is the papers' rule.",
        show_default=DEFAULT_RULE,
    ),
]


def sweep(
    shared: JobOptions,
    job: JobArgument,
    select: SelectOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job with every setting, and stop.")
    ] = False,
) -> None:
    """Train a source model, search adaptation settings, and promote the winner.

    After an interruption or a failure, the same command goes on from the finished work.
    """
    import yaml

    from doctta_platform.admin.connecting import preset_for
    from doctta_platform.pipelines.resolving import resolve_job
    from doctta_platform.specs.connection import chosen_address
    from doctta_platform.specs.layers import parse_override
    from doctta_platform.specs.loading import JobFile

    overrides = _with_rule(shared.overrides, select)
    if dry_run:
        preset = shared.preset or preset_for(chosen_address(shared.address))
        file, layers = JobFile.read(job), list(map(parse_override, overrides))
        spec = file.resolve(preset, layers)
        # Its data need not have been added yet.
        with suppress(UserError):
            spec = spec if shared.url else resolve_job(file, preset, layers, shared.open_tenant())
        settings = spec.as_job_file()
        if shared.as_json:
            print_json(settings)
        else:
            print(yaml.safe_dump(settings, sort_keys=False), end="")
        return

    with progress_display() as progress:
        summary = shared.runner(progress).sweep(job, preset=shared.preset, settings=overrides)
    print_result(summary, shared.as_json)


def adapt(
    shared: JobOptions,
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="With --due, all unless one is named.")
    ] = None,
    to: Annotated[
        str | None, typer.Option("--to", metavar="DATASET", help="The documents to adapt to.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(help="How to adapt.", show_default="templates if it has fields, else steady"),
    ] = None,
    version: Annotated[
        int | None,
        typer.Option(
            help="The version to adapt.", show_default="the serving one, before adaptation"
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Save the result under another model's name.")
    ] = None,
    validation: ValidationOption = None,
    check: Annotated[
        str | None,
        typer.Option(metavar="DATASET", help="Labelled pages to judge the result by."),
    ] = None,
    reviewed: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Labelled pages to learn from as well.")
    ] = None,
    select: SelectOption = None,
    questions: QuestionsOption = None,
    rules: RulesOption = None,
    due: Annotated[
        bool,
        typer.Option(
            "--due", help="Adapt whatever has enough new documents, corrections or drift."
        ),
    ] = False,
    min_documents: Annotated[int, typer.Option(min=1, help="With --due: how many.")] = 50,
    min_corrections: Annotated[int, typer.Option(min=1, help="With --due: how many.")] = 3,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With --due: only list them.")] = False,
) -> None:
    """Adapt a model to a dataset in one run, and promote it if the evidence allows."""
    if due:
        if any((to, method, version, name, validation, check, reviewed, select, questions, rules)):
            raise UserError("--due chooses each model's data and settings; leave those options out")
        adapt_due(
            shared, model, dry_run, min_documents=min_documents, min_corrections=min_corrections
        )
        return
    if model is None or to is None:
        raise UserError(
            "name a model and a dataset, as in `adapt invoices --to march`, or use --due"
        )
    if dry_run:
        raise UserError("--dry-run goes with --due; `sweep --dry-run` prints a job's settings")
    with progress_display() as progress:
        summary = shared.runner(progress).adapt(
            model,
            to,
            method=method,
            version=version,
            name=name,
            validation=validation,
            check=check,
            reviewed=reviewed,
            questions=questions or [],
            rules=rules or [],
            preset=shared.preset,
            settings=_with_rule(shared.overrides, select),
        )
    print_result(summary, shared.as_json)


def _with_rule(overrides: list[str] | None, rule: Rule | None) -> list[str]:
    return [*(overrides or []), *([f"select={rule}"] if rule else [])]
