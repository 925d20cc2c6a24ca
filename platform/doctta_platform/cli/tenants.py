"""`doctta-platform tenants`."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.filesize import decimal

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.options import JsonOption, StoreOption, YesOption
from doctta_platform.cli.output import confirm, fail_if_left_out, print_json, print_table
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.admin.tenants import TenantStatus, TenantView, Usage
    from doctta_platform.store.tenant import Tenant

app = typer.Typer(help="Create and delete tenants, set their quotas, and see what they use.")

NameArgument = Annotated[str, typer.Argument(metavar="TENANT")]
OnlyArgument = Annotated[str | None, typer.Argument(metavar="[TENANT]", help="Only this one.")]
JobsOption = Annotated[
    str | None, typer.Option("--max-jobs", metavar="N|none", help="Jobs running at once.")
]
TrialsOption = Annotated[
    str | None,
    typer.Option("--max-trials", metavar="N|none", help="Trials at once, in all its jobs."),
]
GpusOption = Annotated[
    str | None, typer.Option("--max-gpus", metavar="N|none", help="GPUs at once, in all its jobs.")
]
StorageOption = Annotated[
    str | None,
    typer.Option("--max-storage", metavar="SIZE|none", help="All that it stores, such as 20GB."),
]
PromotionOption = Annotated[
    Literal["automatic", "manual"] | None,
    typer.Option(case_sensitive=False, help="manual: no job replaces a version that serves."),
]

_MOST_OF_A_QUOTA = 1_000_000
_SIZE = re.compile(r"[0-9]{1,15}(\.[0-9]{1,9})? *([kmgtp]i?)?b", re.IGNORECASE)


@app.command()
def create(
    name: NameArgument,
    jobs: JobsOption = None,
    trials: TrialsOption = None,
    gpus: GpusOption = None,
    storage: StorageOption = None,
    promotion: PromotionOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a tenant. By default it may run 2 jobs, 4 trials and 4 GPUs at once."""
    from doctta_platform.admin.tenants import create_tenant
    from doctta_platform.store.tenant import open_store

    quotas = _quotas(storage, jobs=jobs, trials=trials, gpus=gpus)
    _print_tenant(create_tenant(open_store(store), name, quotas, promotion or "automatic"), as_json)


@app.command()
def update(
    name: NameArgument,
    jobs: JobsOption = None,
    trials: TrialsOption = None,
    gpus: GpusOption = None,
    storage: StorageOption = None,
    promotion: PromotionOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change a tenant's quotas or promotion. Its running jobs keep what they have."""
    from doctta_platform.admin.tenants import update_tenant

    if not (quotas := _quotas(storage, jobs=jobs, trials=trials, gpus=gpus)) and not promotion:
        raise UserError("give --max-jobs, --max-trials, --max-gpus, --max-storage or --promotion")
    _print_tenant(update_tenant(_tenants(store, name)[0], quotas, promotion), as_json)


@app.command("list")
def list_tenants(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the tenants and their quotas."""
    from doctta_platform.admin.tenants import for_each, view_of

    views, problems = for_each(_tenants(store), view_of)
    if as_json:
        print_json(views)
    else:
        print_table(
            ["tenant", "created", "max jobs", "max trials", "max GPUs", "max storage", "promotion"],
            (
                [
                    *(_name(one), one.created or "", *map(_limit, vars(one.quotas).values())),
                    *(_storage(one.max_bytes), one.promotion),
                ]
                for one in views
            ),
        )
    fail_if_left_out(problems)


@app.command()
def status(
    name: OnlyArgument = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Show what every tenant is running against its quotas, and which versions serve."""
    from doctta_platform.admin.tenants import for_each, status_of

    with progress_display("Reading the store"):
        rows, problems = for_each(_tenants(store, name), status_of)
    if as_json:
        print_json(rows)
    else:
        _print_status(rows)
    fail_if_left_out(problems)


def _print_status(rows: "list[TenantStatus]") -> None:
    print_table(
        ["tenant", "running", "queued", "failed", "trials", "GPUs", "serving", "last job"],
        (
            [
                *(_name(one), _of(one.running, one.quotas.jobs), one.queued, one.failed),
                *(_of(one.trials, one.quotas.trials), _of(one.gpus, one.quotas.gpus)),
                ", ".join(f"{model} v{number}" for model, number in one.serving.items()),
                f"{one.last_job} {one.last_status}" if one.last_job else "",
            ]
            for one in rows
        ),
    )


@app.command()
def usage(
    name: OnlyArgument = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Show what tenants have stored, and the hours that their workers have booked."""
    from doctta_platform.admin.tenants import for_each, usage_of

    with progress_display("Reading the store"):
        rows, problems = for_each(_tenants(store, name), usage_of)
    if as_json:
        print_json(rows[0] if name and rows else rows)
    else:
        _print_usage(rows)
    fail_if_left_out(problems)


def _print_usage(rows: "list[Usage]") -> None:
    print_table(
        ["tenant", "documents", "pages", "versions", "jobs", "CPU hours", "GPU hours", "stored"],
        (
            [
                *(one.name, one.documents, one.pages, one.versions, one.jobs),
                *(f"{one.cpu_hours:.2f}", f"{one.gpu_hours:.2f}"),
                decimal(one.bytes) + (f" of {decimal(one.max_bytes)}" if one.max_bytes else ""),
            ]
            for one in rows
        ),
    )


@app.command()
def delete(
    name: NameArgument,
    yes: YesOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a tenant's jobs, and remove its data, models, checkpoints and logs for good."""
    from doctta_platform.admin.tenants import delete_tenant
    from doctta_platform.cli.display import progress_display

    (tenant,) = _tenants(store, name)
    if not yes:
        _confirm_deletion(tenant)
    with progress_display() as progress:
        deleted = delete_tenant(tenant, progress)
    if as_json:
        print_json(deleted)
    else:
        stopped = ", ".join(deleted.cancelled) or "none"
        print(f"Deleted tenant {name} and its {decimal(deleted.bytes)}. Jobs stopped: {stopped}.")


def _confirm_deletion(tenant: "Tenant") -> None:
    from doctta_platform.admin.tenants import shared_by

    shared = ", ".join(shared_by(tenant))
    print(
        f"This removes all of {tenant.folder}.",
        *([f"Other tenants lose the shared {shared} and its validation split."] if shared else []),
        file=sys.stderr,
    )
    confirm("tenant", tenant.name)


def _tenants(store: str | None, name: str | None = None) -> "list[Tenant]":
    from doctta_platform.admin.tenants import existing_tenant
    from doctta_platform.store.tenant import open_store, tenants_in

    root = open_store(store)
    return tenants_in(root) if name is None else [existing_tenant(root, name)]


def _quotas(storage: str | None, **given: str | None) -> dict[str, int | None]:
    quotas = {kind: _quota(kind, text.strip()) for kind, text in given.items() if text is not None}
    return quotas if storage is None else quotas | {"bytes": _size(storage.strip())}


def _size(text: str) -> int | None:
    from pydantic import ByteSize, TypeAdapter

    if text.lower() == "none":
        return None
    # A bare number is more likely meant as gigabytes than as bytes.
    if _SIZE.fullmatch(text) and (size := TypeAdapter(ByteSize).validate_python(text)):
        return int(size)
    raise UserError(f"--max-storage {text[:80]}: give a size such as 500MB, 1.5GB or 2TiB, or none")


def _quota(kind: str, text: str) -> int | None:
    if text.lower() == "none":
        return None
    # With no job or trial allowed, a job would wait for ever.
    least = 0 if kind == "gpus" else 1
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= _MOST_OF_A_QUOTA):
        raise UserError(
            f"--max-{kind} {text}: give a whole number from {least} to {_MOST_OF_A_QUOTA}, or none"
        )
    return int(text)


def _print_tenant(view: "TenantView", as_json: bool) -> None:
    if as_json:
        print_json(view)
    else:
        limits = ", ".join(f"{kind} {_limit(most)}" for kind, most in vars(view.quotas).items())
        limits += f", storage {_storage(view.max_bytes)}"
        print(f"Tenant {view.name} has these quotas: {limits}. Promotion is {view.promotion}.")


def _name(view: "TenantView") -> str:
    return view.name + " (being deleted)" * view.deleting


def _limit(most: int | None) -> str:
    return "none" if most is None else str(most)


def _of(used: float, most: int | None) -> str:
    return f"{used:g}" if most is None else f"{used:g}/{most}"


def _storage(most: int | None) -> str:
    return "none" if most is None else decimal(most)
