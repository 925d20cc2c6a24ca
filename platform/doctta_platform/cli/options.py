"""Options that several commands share."""

from typing import Annotated

import typer

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="DOCTTA_STORE",
        help="The folder that holds datasets, models and jobs.",
        show_default="your user data directory",
    ),
]
TenantOption = Annotated[
    str, typer.Option("--tenant", envvar="DOCTTA_TENANT", help="Whose data and models.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
VersionOption = Annotated[
    int | None, typer.Option("--version", help="A version's number.", show_default=False)
]

DEFAULT_TENANT = "default"
