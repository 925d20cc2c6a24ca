"""`doctta-platform evaluate`."""

from typing import Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import TenantOptions
from doctta_platform.cli.options import ModelArgument, VersionOption
from doctta_platform.cli.output import print_json, print_table


def evaluate(
    shared: TenantOptions,
    name: ModelArgument,
    on: Annotated[str, typer.Option("--on", metavar="DATASET", help="Labelled documents.")],
    version: VersionOption = None,
    precision: Annotated[
        float | None,
        typer.Option(help="Count what would pass without review at this.", show_default="0.95"),
    ] = None,
) -> None:
    """Score a model's serving version on a labelled dataset."""
    from doctta_platform.reports.tables import value_table
    from doctta_platform.specs.tasks import unit_of

    with progress_display() as progress:
        found = shared.local(progress).evaluate(name, on, version=version, precision=precision)
    if shared.as_json:
        print_json(found)
        return
    if values := found.values:
        print(f"{name} version {found.version}, on {found.documents} documents of {on}: {values}")
        print_table(*value_table(values))
        print(f"{found.untouched}\n" if found.untouched else "")
    unit = unit_of(found.metric)
    print(
        f"{name} version {found.version}: {found.score:.1f} {unit}"
        f" on {found.documents} documents of {on}"
    )
    rows = []
    for label, one in found.labels.items():
        figures = (
            one.precision,
            one.recall,
            one.f1,
            *([found.fields[label]] if label in found.fields else []),
        )
        rows.append([label, one.support, *(f"{figure:.1f}" for figure in figures)])
    print_table(
        ["label", "true", "precision", "recall", unit, *["value right"] * bool(found.fields)], rows
    )
    if found.ece is not None:
        print(f"Expected calibration error: {found.ece:.1f}")
    if found.trained_on:
        print(f"It was trained on {found.trained_on} of these documents, which flatters it.")
