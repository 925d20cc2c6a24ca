"""Adapt document models to a tenant's unlabelled pages.

The command line and the names in `__all__` are the public interface. The rest may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doctta_platform.errors import JobFailedError, UserError

if TYPE_CHECKING:
    from doctta_platform.api.loaded_model import LoadedModel, load_model
    from doctta_platform.api.workspace import Workspace
    from doctta_platform.progress import Progress

__all__ = ["JobFailedError", "LoadedModel", "Progress", "UserError", "Workspace", "load_model"]

_MODULES = {
    "LoadedModel": "api.loaded_model",
    "load_model": "api.loaded_model",
    "Workspace": "api.workspace",
    "Progress": "progress",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` stays instant."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
