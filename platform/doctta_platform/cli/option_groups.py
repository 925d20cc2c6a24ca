"""Options that come together. A command takes a group as its first parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from typer.main import get_current_context  # type: ignore[attr-defined]

from doctta_platform.cli import options
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress

if TYPE_CHECKING:
    from doctta_platform.api.bulk_jobs import BulkJobs
    from doctta_platform.api.commands import JobsInStore
    from doctta_platform.api.remote import RemoteWorkspace
    from doctta_platform.api.workspace import Workspace
    from doctta_platform.store.tenant import Tenant


@dataclass(frozen=True)
class TenantOptions:
    store: options.StoreOption = None
    tenant: options.TenantOption = options.DEFAULT_TENANT
    as_json: options.JsonOption = False

    def open_tenant(self) -> "Tenant":
        from doctta_platform.store.tenant import Tenant

        return Tenant.open(self.store, self.tenant)

    def local(self, progress: Progress | None = None, address: str | None = None) -> "Workspace":
        from doctta_platform.api.workspace import Workspace

        return Workspace(self.store, self.tenant, address=address, progress=progress)


@dataclass(frozen=True)
class WorkspaceOptions(TenantOptions):
    url: options.UrlOption = None

    def workspace(
        self, progress: Progress | None = None, address: str | None = None
    ) -> "Workspace | RemoteWorkspace":
        return self.local(progress, address) if self.url is None else self.remote(progress)

    def remote(self, progress: Progress | None) -> "RemoteWorkspace":
        """The server's own store and cluster count, and the key names the tenant."""
        from doctta_platform.api.remote import RemoteWorkspace

        source = get_current_context().get_parameter_source("tenant")
        tenant = self.tenant if source is not None and source.name != "DEFAULT" else None
        return RemoteWorkspace(self.url or "", tenant, progress or Progress())


@dataclass(frozen=True)
class RunOptions(WorkspaceOptions):
    detach: options.DetachOption = False
    address: options.AddressOption = None

    def runner(self, progress: Progress) -> "JobsInStore[Any, Any] | RemoteWorkspace":
        workspace = self.workspace(progress, self.address)
        return workspace.detached if self.detach else workspace


@dataclass(frozen=True)
class BulkOptions(WorkspaceOptions):
    """Only these two make it a job: RAY_ADDRESS and `connect` must not, for a few files' sake."""

    detach: options.DetachOption = False
    address: options.BulkAddressOption = None

    def jobs(self, progress: Progress) -> "BulkJobs[Any, Any] | None":
        if not (self.detach or self.address):
            return None
        if self.url is not None:
            raise UserError("--url sends the files to a server; leave out --address and --detach")
        workspace = self.local(progress, self.address)
        return workspace.as_detached_job if self.detach else workspace.as_job


@dataclass(frozen=True)
class JobOptions(RunOptions):
    preset: options.PresetOption = None
    overrides: options.OverridesOption = None


def expand_group(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with a parameter for each option of its group."""
    first, *own = inspect.signature(command).parameters.values()
    group = first.annotation
    if not (isinstance(group, type) and issubclass(group, TenantOptions)):
        return command
    # In --help, the most widely shared come last.
    names = [name for base in group.__mro__ for name in inspect.get_annotations(base)]
    shared = inspect.signature(group).parameters

    @wraps(command)
    def expanded(**given: Any) -> None:
        command(group(**{name: given.pop(name) for name in names}), **given)

    parameters = [*own, *(shared[name] for name in names)]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return expanded
