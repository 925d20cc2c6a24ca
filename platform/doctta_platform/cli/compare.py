"""`doctta-platform compare`."""

from typing import Annotated, Literal

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import TenantOptions
from doctta_platform.cli.options import (
    AddressOption,
    DetachOption,
    JobArgument,
    OverridesOption,
    PresetOption,
)
from doctta_platform.cli.results import print_result
from doctta_platform.errors import UserError


def compare(
    shared: TenantOptions,
    job: JobArgument,
    methods: Annotated[
        list[str],
        typer.Option(
            metavar="A,B",
            help="Methods, each with any settings of its own: tent,doctta:mask_share=0.",
        ),
    ],
    seeds: Annotated[int, typer.Option(min=1, max=20, help="Seeds, from the job's own.")] = 3,
    search: Annotated[
        bool, typer.Option("--search", help="Search each run's settings, as a sweep would.")
    ] = False,
    retrain_source: Annotated[
        bool, typer.Option("--retrain-source", help="Train a source model for each seed.")
    ] = False,
    output_format: Annotated[
        Literal["markdown", "csv", "json"] | None,
        typer.Option("--format", case_sensitive=False, show_default="markdown"),
    ] = None,
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    detach: DetachOption = False,
    address: AddressOption = None,
) -> None:
    """Run methods over several seeds, and print their scores on the target.

    After an interruption or a failure, the same command goes on from the finished runs.
    """
    if shared.as_json and output_format not in (None, "json"):
        raise UserError(f"both --json and --format {output_format} were given; give one")
    with progress_display() as progress:
        from doctta_platform.admin.connecting import preset_for
        from doctta_platform.pipelines import registry
        from doctta_platform.pipelines.planning import plan_comparison
        from doctta_platform.reports.comparison import as_csv
        from doctta_platform.specs.comparison import load_comparison
        from doctta_platform.specs.connection import chosen_address
        from doctta_platform.store.tenant import Tenant

        address = chosen_address(address)
        compared = load_comparison(
            job,
            preset or preset_for(address),
            overrides or [],
            ",".join(methods),
            seeds,
            search=search,
            retrain_source=retrain_source,
        )
        plan = plan_comparison(compared, Tenant.open(shared.store, shared.tenant), progress)
        result = registry.run(plan, address, progress, detach)
    if output_format == "csv" and not detach:
        print(as_csv(result.rows), end="")
    else:
        print_result(result, shared.as_json or output_format == "json")
