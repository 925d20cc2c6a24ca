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
JobArgument = Annotated[
    str, typer.Argument(help="funsd, sroie, docvqa, semeval-time, or a YAML file.")
]
PresetOption = Annotated[
    str | None,
    typer.Option(
        "--preset", help="quick, laptop, gpu or paper.", show_default="gpu with a GPU, else laptop"
    ),
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a field of the job. Repeatable."),
]
AddressOption = Annotated[
    str | None,
    typer.Option(
        "--address",
        envvar="RAY_ADDRESS",
        help="A running Ray cluster whose nodes all see the store's folder.",
        show_default="a private local Ray",
    ),
]

DEFAULT_TENANT = "default"
