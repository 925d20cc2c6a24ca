"""`doctta-platform sweep`."""

from typing import Annotated

import typer

from doctta_platform.cli.options import (
    DEFAULT_TENANT,
    AddressOption,
    JobArgument,
    JsonOption,
    OverridesOption,
    PresetOption,
    StoreOption,
    TenantOption,
)
from doctta_platform.cli.output import print_json, print_table


def sweep(
    job: JobArgument,
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job with every setting, and stop.")
    ] = False,
    address: AddressOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Train a source model, search adaptation settings, and promote the winner.

    Interrupt it at any time: the same command goes on from the finished work.
    """
    import yaml

    from doctta_platform.cli.display import progress_display
    from doctta_platform.reports.tables import findings, trial_table
    from doctta_platform.specs.loading import load_job
    from doctta_platform.store.tenant import Tenant
    from doctta_platform.training.hardware import default_preset
    from doctta_platform.workflows import sweep as workflow

    spec = load_job(job, preset or default_preset(), overrides or [])
    if dry_run:
        settings = spec.as_job_file()
        if as_json:
            print_json(settings)
        else:
            print(yaml.safe_dump(settings, sort_keys=False), end="")
        return

    with progress_display() as progress:
        summary = workflow.sweep(spec, Tenant.open(store, tenant), address, progress)
    if as_json:
        print_json(summary)
    else:
        print_table(*trial_table(summary))
        print(f"Verdict: {summary.verdict}", *findings(summary), sep="\n")
        print(f"Report: {summary.report}")
