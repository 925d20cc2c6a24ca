"""`doctta-platform keys`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from doctta_platform.cli.options import DEFAULT_TENANT, JsonOption, StoreOption, TenantOption
from doctta_platform.cli.output import print_json, print_table

if TYPE_CHECKING:
    from doctta_platform.store.keys import Keys

app = typer.Typer(help="Create, list and revoke API keys.")

OperatorOption = Annotated[
    bool, typer.Option("--operator", help="The operator's, which open /metrics and nothing else.")
]


@app.command()
def create(
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    operator: OperatorOption = False,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Make a key, and show it this once. A tenant that has no quotas yet gets the usual ones."""
    from doctta_platform.admin.tenants import create_tenant
    from doctta_platform.specs.names import as_text
    from doctta_platform.store.tenant import Tenant

    keys = _keys(store, tenant, operator)
    if not operator and not Tenant(keys.store, tenant).record():
        create_tenant(keys.store, tenant, {})
    made = keys.create(as_text(name))
    if as_json:
        print_json(made)
    else:
        print(f"Key {made.id} is shown only now:", file=sys.stderr)
        print(made.key)


@app.command("list")
def list_keys(
    operator: OperatorOption = False,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """List the keys' ids."""
    views = list(_keys(store, tenant, operator).ring().by_hash.values())
    if as_json:
        print_json(views)
    else:
        print_table(["id", "name", "created", "by"], (list(vars(one).values()) for one in views))


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(metavar="ID", help="Its id, or the key itself.")],
    operator: OperatorOption = False,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Revoke a key. A running server refuses it within two seconds."""
    revoked = _keys(store, tenant, operator).revoke(key.strip())
    if as_json:
        print_json({"revoked": revoked})
    else:
        print(f"Key {revoked} is revoked.")


def _keys(store: str | None, tenant: str, operator: bool) -> "Keys":
    from doctta_platform.store.keys import OPERATOR, Keys
    from doctta_platform.store.tenant import Tenant

    return Keys(Tenant.open(store, tenant).store, OPERATOR if operator else tenant)
