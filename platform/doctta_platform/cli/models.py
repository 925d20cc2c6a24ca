"""`doctta-platform models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import TenantOptions, WorkspaceOptions
from doctta_platform.cli.options import ModelArgument, VersionOption
from doctta_platform.cli.output import fail_if_left_out, print_json, print_table, printable
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    pass

app = typer.Typer(
    help="List, compare, promote, roll back, calibrate, share, import and export model versions."
)

VersionArgument = Annotated[
    int | None, typer.Argument(metavar="[VERSION]", help="The same as --version.")
]


@app.command("list")
def list_models(
    shared: WorkspaceOptions,
    name: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Only this model.")] = None,
) -> None:
    """List every version, what made it, and which one serves."""
    versions = shared.workspace().versions(name, damaged := list[str]())
    if shared.as_json:
        print_json(versions)
    elif not (versions or damaged):
        print(f"Tenant {shared.tenant} has no models yet. `doctta-platform sweep funsd` makes one.")
    else:
        print_table(
            [
                "model",
                "version",
                "made by",
                "dataset",
                "parent",
                "validation",
                "created",
                "serving",
            ],
            (
                [
                    *(
                        one["model"],
                        one["version"],
                        # A server of an earlier release gives only the kind.
                        one.get("made_by", one["kind"])
                        + ", shared" * one["shared"]
                        + ", adapter" * one["adapter"],
                        one.get("dataset") or "",
                        one["parent"] or "",
                    ),
                    ", ".join(
                        f"{n:.1f}" for key, n in one["metrics"].items() if "validation" in key
                    ),
                    one["created"],
                    "yes" if one["serving"] else "",
                ]
                for one in versions
            ),
        )
    fail_if_left_out(damaged, "record")


@app.command()
def show(
    shared: WorkspaceOptions,
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
) -> None:
    """Show how a version was made: by default, the one that serves."""
    import yaml

    details = shared.workspace().version(name, _one_of(number, version))
    if shared.as_json:
        print_json(details)
    else:
        print(yaml.safe_dump(details, sort_keys=False), end="")


@app.command()
def promote(
    shared: WorkspaceOptions,
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
) -> None:
    """Make a version the one that serves."""
    wanted = _one_of(number, version)
    if wanted is None:
        raise UserError(f"say which version should serve: models promote {name} VERSION")
    with progress_display("Checking its files"):
        shared.workspace().promote(name, wanted)
    _print_serving(name, wanted, shared.as_json)


@app.command()
def rollback(shared: WorkspaceOptions, name: ModelArgument) -> None:
    """Undo the last promotion."""
    _print_serving(name, shared.workspace().roll_back(name), shared.as_json)


@app.command()
def history(shared: WorkspaceOptions, name: ModelArgument) -> None:
    """List who promoted or rolled back what, and when."""
    promotions = shared.workspace().promotions(name)
    if shared.as_json:
        print_json(promotions)
    else:
        print_table(
            ["at", "action", "version", "replaced", "by", "job"],
            (
                [one.at, one.action, one.version, one.replaced or "", one.by, one.job or ""]
                for one in promotions
            ),
        )


@app.command()
def share(
    shared: TenantOptions,
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
    shared_as: Annotated[
        str | None, typer.Option("--as", help="Its name for the others.", show_default="its own")
    ] = None,
) -> None:
    """Offer a source version to all tenants, read-only: by default, the serving one's source."""
    models = shared.open_tenant().models
    model, wanted = models.existing(name), _one_of(number, version)
    if wanted is None:
        wanted = model.origin_of(model.chosen(None))
    offer = models.shares.offer(
        shared.tenant, model, wanted, name if shared_as is None else shared_as
    )
    if shared.as_json:
        print_json(offer)
    else:
        print(f"Every tenant can now use {name} version {wanted} as {offer.name}.")


@app.command()
def unshare(
    shared: TenantOptions,
    name: Annotated[str, typer.Argument(metavar="MODEL", help="The name it is shared under.")],
) -> None:
    """Withdraw an offer. Models that others have made from it stay theirs."""
    offer = shared.open_tenant().models.shares.withdraw(shared.tenant, name)
    if shared.as_json:
        print_json(offer)
    else:
        print(f"{name} is no longer shared.")


@app.command("import")
def import_model(
    shared: TenantOptions,
    checkpoint: Annotated[
        str, typer.Argument(help="A Hugging Face name or folder, or a folder that export wrote.")
    ],
    name: Annotated[
        str | None, typer.Option("--name", help="Its name here.", show_default="the checkpoint's")
    ] = None,
) -> None:
    """Add a token-classification or question-answering checkpoint as a model."""

    with progress_display("Importing"):
        imported = shared.local().import_model(checkpoint, name)
    if shared.as_json:
        print_json(imported)
        return
    does = f"tags {', '.join(imported.labels)}" if imported.labels else "answers questions"
    print(printable(f"{imported.model} version {imported.version} {does}."))
    print(f"Version {imported.serving} serves.")


@app.command()
def export(
    shared: TenantOptions,
    name: ModelArgument,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    version: VersionOption = None,
) -> None:
    """Write a version, by default the one that serves, as a folder with a model card."""

    with progress_display("Exporting"):
        exported = shared.local().export_model(name, folder, version=version)
    if shared.as_json:
        print_json(exported)
        return
    loaders = "doctta_platform.load_model" + " or plain transformers" * exported.transformers
    print(printable(f"{name} version {exported.version} is in {exported.folder}, for {loaders}."))


def _one_of(argument: int | None, option: int | None) -> int | None:
    if None not in (argument, option) and argument != option:
        raise UserError(f"both version {argument} and --version {option} were given; give one")
    return option if argument is None else argument


def _print_serving(name: str, version: int, as_json: bool) -> None:
    if as_json:
        print_json({"model": name, "version": version})
    else:
        print(f"{name} version {version} serves.")
