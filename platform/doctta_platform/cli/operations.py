"""`doctta-platform connect`, `disconnect`, `doctor` and `gc`."""

import math
from typing import Annotated

import typer
from rich.filesize import decimal

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.options import AddressOption, JsonOption, StoreOption
from doctta_platform.cli.output import fail_if_left_out, print_json, print_table, printable
from doctta_platform.errors import UserError


def connect(
    cluster: Annotated[
        str | None,
        typer.Argument(
            help="The file that `ray up` was given, or a Ray address.",
            show_default="show the one that is connected",
        ),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(help="A store that all its nodes can reach.", show_default="the file's"),
    ] = None,
    head: Annotated[bool, typer.Option("--head", help="This machine is its head.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remember a cluster and its store. Later commands use them unless told otherwise."""
    with progress_display("Connecting"):
        from doctta_platform.admin import connecting
        from doctta_platform.specs.connection import Connection

        if cluster is None and (store or head):
            raise UserError("name the cluster: connect cluster.yaml")
        connection = (
            Connection.saved() if cluster is None else connecting.connect(cluster, store, head)
        )
    if as_json:
        print_json(connection)
    elif connection is None:
        print("No cluster is connected: jobs run on this machine.")
    else:
        print(printable(f"Jobs run on {connection.address}, with the {connection.preset} preset."))
        print(printable(f"Store: {connection.store or 'give --store, which its nodes must reach'}"))


def disconnect(as_json: JsonOption = False) -> None:
    """Forget the connected cluster. It and its jobs go on running."""
    from doctta_platform.specs.connection import Connection

    was_connected = Connection.file().exists()
    Connection.file().unlink(missing_ok=True)
    if as_json:
        print_json({"disconnected": was_connected})
    else:
        print("Jobs run on this machine.")


def doctor(
    address: AddressOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Check the store, the cluster, the GPU and the extras. Fails if one is broken."""
    with progress_display("Checking"):
        from doctta_platform.admin.doctor import examine

        checks = examine(store, address)
    if as_json:
        print_json(checks)
    else:
        print_table(
            ["check", "status", "detail"], ([one.name, one.status, one.detail] for one in checks)
        )
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)


def gc(
    older_than: Annotated[
        float,
        typer.Option(
            metavar="HOURS",
            min=0,
            help="Spare what is newer. Keep it above the time that `data add` or an import takes.",
        ),
    ] = 24,
    abandoned: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            min=0,
            help="Also remove jobs that failed or were cancelled so long ago. They start afresh.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list it.")] = False,
    tenant: Annotated[str | None, typer.Option(help="Only this one's.", show_default="all")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase kept documents that have expired, and remove leftovers that nothing needs."""
    with progress_display("Looking for leftovers"):
        from doctta_platform.admin.gc import collect
        from doctta_platform.admin.tenants import existing_tenant
        from doctta_platform.store.tenant import open_store, tenants_in

        if not math.isfinite(older_than + (abandoned or 0)):
            raise UserError("--older-than and --abandoned take a number")
        root = open_store(store)
        tenants = tenants_in(root) if tenant is None else [existing_tenant(root, tenant)]
        collected = collect(
            tenants, older_than, abandoned, dry_run, root if tenant is None else None
        )
    if as_json:
        print_json(collected)
    else:
        if collected.removed:
            rows = (
                [
                    one.kind,
                    f"{one.documents} documents" if one.documents else decimal(one.bytes),
                    one.path,
                ]
                for one in collected.removed
            )
            print_table(["kind", "size", "path"], rows)
        print(f"{'Would free' if dry_run else 'Freed'} {decimal(collected.bytes)}.")
    fail_if_left_out(collected.problems)
