"""The workspace that a command's options name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from doctta_platform.api.remote import RemoteWorkspace
    from doctta_platform.api.workspace import Workspace
    from doctta_platform.progress import Progress


def open_workspace(
    url: str | None,
    store: str | None,
    tenant: str,
    progress: "Progress | None" = None,
    address: str | None = None,
) -> "Workspace | RemoteWorkspace":
    """With a URL, the server's own store and cluster count, and the key names the tenant."""
    from doctta_platform.api.workspace import Workspace

    if url is None:
        return Workspace(store, tenant, address=address, progress=progress)
    return remote_workspace(url, tenant, progress)


def remote_workspace(url: str, tenant: str, progress: "Progress | None") -> "RemoteWorkspace":
    from typer.main import get_current_context  # type: ignore[attr-defined]

    from doctta_platform.api.remote import RemoteWorkspace
    from doctta_platform.progress import Progress

    source = get_current_context().get_parameter_source("tenant")
    is_named = source is not None and source.name != "DEFAULT"
    return RemoteWorkspace(url, tenant if is_named else None, progress or Progress())
