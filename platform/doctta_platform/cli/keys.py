"""`doctta-platform keys`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.option_groups import TenantOptions
from doctta_platform.cli.output import print_json, print_table
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.store.keys import Keys

app = typer.Typer(help="Create, list and revoke API keys.")

OperatorOption = Annotated[
    bool, typer.Option("--operator", help="The operator's, which open /metrics and nothing else.")
]


@app.command()
def create(
    shared: TenantOptions,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    operator: OperatorOption = False,
    clerk: Annotated[
        bool, typer.Option("--clerk", help="It may only review documents, and start `learn`.")
    ] = False,
) -> None:
    """Make a key, and show it this once. A tenant that has no quotas yet gets the usual ones."""
    from doctta_platform.admin.tenants import create_tenant
    from doctta_platform.specs.names import as_text
    from doctta_platform.store.tenant import Tenant

    if operator and clerk:
        raise UserError("a key is either the operator's or a clerk's; give one of the two options")
    keys = _keys(shared, operator)
    if not operator and not Tenant(keys.store, shared.tenant).record():
        create_tenant(keys.store, shared.tenant, {})
    made = keys.create(as_text(name), clerk)
    if shared.as_json:
        print_json(made)
    else:
        print(f"Key {made.id} is shown only now:", file=sys.stderr)
        print(made.key)


@app.command("list")
def list_keys(shared: TenantOptions, operator: OperatorOption = False) -> None:
    """List the keys' ids."""
    views = list(_keys(shared, operator).ring().by_hash.values())
    if shared.as_json:
        print_json(views)
    else:
        rows = ([one.id, one.name, one.created, one.by, "yes" * one.clerk] for one in views)
        print_table(["id", "name", "created", "by", "clerk"], rows)


@app.command()
def revoke(
    shared: TenantOptions,
    key: Annotated[str, typer.Argument(metavar="ID", help="Its id, or the key itself.")],
    operator: OperatorOption = False,
) -> None:
    """Revoke a key. A running server refuses it within two seconds."""
    revoked = _keys(shared, operator).revoke(key.strip())
    if shared.as_json:
        print_json({"revoked": revoked})
    else:
        print(f"Key {revoked} is revoked.")


def _keys(shared: TenantOptions, operator: bool) -> "Keys":
    from doctta_platform.store.keys import OPERATOR, Keys

    return Keys(shared.open_tenant().store, OPERATOR if operator else shared.tenant)
