"""A running count of a tenant's bytes, so that its quota is checked without listing its files."""

import time
from dataclasses import dataclass, replace

from rich.filesize import decimal

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import PARTIAL, StorePath, walk
from doctta_platform.store.files import change_record

_TRUSTED_SECONDS = 600


@dataclass(frozen=True)
class _Count:
    bytes: int
    listed: float
    """When its files were last added up."""


@dataclass(frozen=True)
class Storage:
    folder: StorePath

    def reserve(self, size: int, most: int) -> None:
        used = 0

        def with_it(stored: _Count | None) -> _Count:
            nonlocal used
            is_recent = stored and 0 <= time.time() - stored.listed < _TRUSTED_SECONDS
            count = stored if stored and is_recent else self._listed()
            used = count.bytes
            # Stored even if refused, so that the next refusal is quick.
            return count if used + size > most else replace(count, bytes=used + size)

        try:
            change_record(self._file, _Count, with_it)
        except DamagedError:
            self.forget()
            change_record(self._file, _Count, with_it)
        if used + size > most:
            more = f", and this needs {decimal(size)} more" * bool(size)
            raise UserError(
                f"tenant {self.folder.name} stores {decimal(used)} of its quota of"
                f" {decimal(most)}{more}; make room with `data delete`, `models delete` or `gc`,"
                " or raise it with `tenants update --max-storage`"
            )

    def forget(self) -> None:
        """After files were removed, or written without being counted."""
        self._file.unlink(missing_ok=True)

    @property
    def _file(self) -> StorePath:
        return self.folder / "storage.json"

    def _listed(self) -> _Count:
        files = (file for file in walk(self.folder) if f"{PARTIAL}/" not in file.name)
        return _Count(sum(file.size for file in files), time.time())
