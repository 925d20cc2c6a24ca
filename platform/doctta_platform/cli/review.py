"""`doctta-platform review`, `models diff` and `models calibrate`: a person judging a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import TenantOptions
from doctta_platform.cli.options import ModelArgument, QuestionsOption, VersionOption
from doctta_platform.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from doctta_platform.model_ops.diff import VersionDiff

_SHOWN_ENTITIES = 10


def review(
    shared: TenantOptions,
    name: ModelArgument,
    on: Annotated[str, typer.Option("--on", metavar="DATASET", help="The pages to choose from.")],
    count: Annotated[int, typer.Option("--pages", "-n", help="How many to choose.")] = 10,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The tasks' file.", show_default="DATASET-review.json"),
    ] = None,
    version: VersionOption = None,
    questions: QuestionsOption = None,
) -> None:
    """Write the pages most worth checking as pre-filled Label Studio tasks."""
    with progress_display() as progress:
        found = shared.local(progress).review(
            name, on, count, output=output, version=version, questions=questions or []
        )
    if shared.as_json:
        print_json(found)
        return
    print_table(["document", "page", "doubt"], (list(vars(one).values()) for one in found.pages))
    print(printable(f"Wrote {len(found.pages)} tasks to {found.output}."))
    print(
        "Correct them in Label Studio, and `data add` its export as a new dataset. Give that to"
        " `learn MODEL --from`."
    )


def diff(
    shared: TenantOptions,
    name: ModelArgument,
    versions: Annotated[
        list[int] | None,
        typer.Argument(
            metavar="[[BEFORE] AFTER]",
            help="By default the newest and the last other one to serve.",
        ),
    ] = None,
    on: Annotated[
        str | None, typer.Option("--on", metavar="DATASET", help="Compare what they find in it.")
    ] = None,
    questions: QuestionsOption = None,
) -> None:
    """Show how two versions differ in their making, and in what they find."""
    with progress_display() as progress:
        found = shared.local(progress).diff(name, *versions or (), on=on, questions=questions or [])
    if shared.as_json:
        print_json(found)
    else:
        _print_diff(found)


def _print_diff(found: "VersionDiff") -> None:
    columns = [f"version {found.before}", f"version {found.after}"]
    rows = (
        ["-" if cell is None else cell for cell in vars(one).values()] for one in found.settings
    )
    print_table(["setting", *columns], rows)
    if not found.dataset:
        print("Add --on DATASET to see what they find differently.")
        return
    print(f"\nThey differ on {found.changed_documents} of {found.documents} documents.")
    print_table(["found", *columns], (list(vars(one).values()) for one in found.labels))
    for one in found.most_changed:
        print("\n" + printable(one.document))
        for sign, entities in (("-", one.lost), ("+", one.gained)):
            for label, text in entities[:_SHOWN_ENTITIES]:
                print(printable(f"  {sign} {label}: {text}"))
            if len(entities) > _SHOWN_ENTITIES:
                print(f"  {sign} and {len(entities) - _SHOWN_ENTITIES} more")
    if found.gain:
        print(f"\nBy the dataset's labels, the score changes by {found.gain}.")


def calibrate(
    shared: TenantOptions,
    name: ModelArgument,
    on: Annotated[str, typer.Option("--on", metavar="DATASET", help="Labelled documents.")],
    version: VersionOption = None,
) -> None:
    """Add a version with the same weights, whose confidence is fitted to a labelled dataset."""
    with progress_display() as progress:
        made = shared.local(progress).calibrate(name, on, version=version)
    if shared.as_json:
        print_json(made)
    else:
        print(f"{name} version {made.version} is calibrated on {made.entities} entities of {on}.")
        print(f"Version {made.serving} serves.")
