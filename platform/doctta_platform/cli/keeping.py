"""`doctta-platform data keep`."""

from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.option_groups import WorkspaceOptions
from doctta_platform.cli.output import print_json
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.store.keeping import Keeping


def keep(
    shared: WorkspaceOptions,
    dataset: Annotated[
        str | None,
        typer.Argument(metavar="[DATASET]", help="Where they go.", show_default="show the setting"),
    ] = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", help="Erase each so many days after it came.")
    ] = None,
    expire_corrected: Annotated[
        bool, typer.Option("--expire-corrected", help="Also erase those that a person corrected.")
    ] = False,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="Only what this model answers. Repeatable."),
    ] = None,
    off: Annotated[
        bool, typer.Option("--off", help="Keep no more. What was kept still expires.")
    ] = False,
) -> None:
    """Have the server keep each document that it answers, with its pictures and its result."""
    is_set = dataset is not None or days is not None or expire_corrected or bool(models)
    if off and is_set:
        raise UserError("give --off alone")
    if off:
        setting = shared.workspace().stop_keeping()
    elif not is_set:
        setting = shared.workspace().keeping()
    elif dataset is None or days is None:
        raise UserError(
            "name a dataset and how long to keep each document: data keep served --days 30"
        )
    else:
        setting = shared.workspace().keep_served(
            dataset, days, expire_corrected=expire_corrected, models=models or []
        )
    if shared.as_json:
        print_json(setting)
    else:
        print(*_describe(setting), sep="\n")


def _describe(setting: "Keeping") -> list[str]:
    whose = f" by {', '.join(setting.models)}" if setting.models else ""
    lines = [
        f"Documents served{whose} are kept in {setting.dataset}."
        if setting.dataset
        else "Served documents are not kept."
    ]
    for name, retention in setting.retention.items():
        corrected = "even if" if retention.expire_corrected else "unless"
        days = f"{retention.days} day{'s' * (retention.days != 1)}"
        lines.append(
            f"In {name}, each is erased after {days}, {corrected} a person has corrected it."
        )
    return lines
