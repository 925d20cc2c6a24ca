"""Adapt document models to a tenant's unlabelled pages.

The command line and the names in `__all__` are the public interface. The rest may change.
"""

from doctta_platform.errors import JobFailedError, UserError

__all__ = ["JobFailedError", "UserError"]
