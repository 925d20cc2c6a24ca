"""`doctta-platform models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.options import (
    DEFAULT_TENANT,
    JsonOption,
    ModelArgument,
    StoreOption,
    TenantOption,
    UrlOption,
    VersionOption,
)
from doctta_platform.cli.output import print_json, print_table, printable
from doctta_platform.cli.workspaces import open_workspace
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.store.catalogue import Models

app = typer.Typer(
    help="List, compare, promote, roll back, calibrate, share, import and export model versions."
)

VersionArgument = Annotated[
    int | None, typer.Argument(metavar="[VERSION]", help="The same as --version.")
]


@app.command("list")
def list_models(
    name: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Only this model.")] = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """List every version, and which one serves."""
    versions = open_workspace(url, store, tenant).versions(name)
    if as_json:
        print_json(versions)
    elif not versions:
        print(f"Tenant {tenant} has no models yet. `doctta-platform sweep funsd` makes one.")
    else:
        print_table(
            ["model", "version", "kind", "parent", "validation", "created", "serving"],
            (
                [
                    *(
                        one["model"],
                        one["version"],
                        one["kind"] + ", shared" * one["shared"] + ", adapter" * one["adapter"],
                        one["parent"] or "",
                    ),
                    ", ".join(f"{score:.1f}" for score in one["metrics"].values()),
                    one["created"],
                    "yes" if one["serving"] else "",
                ]
                for one in versions
            ),
        )


@app.command()
def show(
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Show how a version was made: by default, the one that serves."""
    import yaml

    details = open_workspace(url, store, tenant).version(name, _one_of(number, version))
    if as_json:
        print_json(details)
    else:
        print(yaml.safe_dump(details, sort_keys=False), end="")


@app.command()
def promote(
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Make a version the one that serves."""
    wanted = _one_of(number, version)
    if wanted is None:
        raise UserError(f"say which version should serve: models promote {name} VERSION")
    open_workspace(url, store, tenant).promote(name, wanted)
    _print_serving(name, wanted, as_json)


@app.command()
def rollback(
    name: ModelArgument,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Undo the last promotion."""
    _print_serving(name, open_workspace(url, store, tenant).roll_back(name), as_json)


@app.command()
def history(
    name: ModelArgument,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """List who promoted or rolled back what, and when."""
    promotions = open_workspace(url, store, tenant).promotions(name)
    if as_json:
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
    name: ModelArgument,
    number: VersionArgument = None,
    version: VersionOption = None,
    shared_as: Annotated[
        str | None, typer.Option("--as", help="Its name for the others.", show_default="its own")
    ] = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Offer a source version to all tenants, read-only: by default, the serving one's source."""
    models = _models(store, tenant)
    model, wanted = models.existing(name), _one_of(number, version)
    if wanted is None:
        wanted = model.origin_of(model.chosen(None))
    offer = models.shares.offer(tenant, model, wanted, name if shared_as is None else shared_as)
    if as_json:
        print_json(offer)
    else:
        print(f"Every tenant can now use {name} version {wanted} as {offer.name}.")


@app.command()
def unshare(
    name: Annotated[str, typer.Argument(metavar="MODEL", help="The name it is shared under.")],
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Withdraw an offer. Models that others have made from it stay theirs."""
    offer = _models(store, tenant).shares.withdraw(tenant, name)
    if as_json:
        print_json(offer)
    else:
        print(f"{name} is no longer shared.")


@app.command("import")
def import_model(
    checkpoint: Annotated[
        str, typer.Argument(help="A Hugging Face name or folder, or a folder that export wrote.")
    ],
    name: Annotated[
        str | None, typer.Option("--name", help="Its name here.", show_default="the checkpoint's")
    ] = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Add a token-classification or question-answering checkpoint as a model."""
    from doctta_platform.api.workspace import Workspace

    imported = Workspace(store, tenant).import_model(checkpoint, name)
    if as_json:
        print_json(imported)
        return
    does = f"tags {', '.join(imported.labels)}" if imported.labels else "answers questions"
    print(printable(f"{imported.model} version {imported.version} {does}."))
    print(f"Version {imported.serving} serves.")


@app.command()
def export(
    name: ModelArgument,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    version: VersionOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Write a version, by default the one that serves, as a folder with a model card."""
    from doctta_platform.api.workspace import Workspace

    exported = Workspace(store, tenant).export_model(name, folder, version=version)
    if as_json:
        print_json(exported)
        return
    loaders = "doctta_platform.load_model" + " or plain transformers" * exported.transformers
    print(printable(f"{name} version {exported.version} is in {exported.folder}, for {loaders}."))


def _models(store: str | None, tenant: str) -> "Models":
    from doctta_platform.store.tenant import Tenant

    return Tenant.open(store, tenant).models


def _one_of(argument: int | None, option: int | None) -> int | None:
    if None not in (argument, option) and argument != option:
        raise UserError(f"both version {argument} and --version {option} were given; give one")
    return option if argument is None else argument


def _print_serving(name: str, version: int, as_json: bool) -> None:
    if as_json:
        print_json({"model": name, "version": version})
    else:
        print(f"{name} version {version} serves.")
