"""One tenant's part of a store."""

from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from doctta_platform.errors import UserError
from doctta_platform.specs.names import checked_name, user_path
from doctta_platform.store.collections import Collections
from doctta_platform.store.datasets import Datasets
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Models


@dataclass(frozen=True)
class Tenant:
    store: Path
    name: str

    @classmethod
    def open(cls, store: str | None, name: str) -> "Tenant":
        """Creates nothing: folders appear when something is first stored."""
        if store and "://" in store:
            raise UserError(f"the store {store} is not a folder; object storage is not supported")
        root = user_path(store).resolve() if store else user_data_path("doctta-platform")
        if root.exists() and not root.is_dir():
            raise UserError(f"the store {root} is a file; give a folder")
        return cls(root, checked_name(name, "tenant"))

    @property
    def datasets(self) -> Datasets:
        return Datasets(self._folder / "datasets")

    @property
    def collections(self) -> Collections:
        return Collections(self.datasets)

    @property
    def models(self) -> Models:
        return Models(self._folder / "models")

    def job(self, name: str, key: str) -> Job:
        return Job(self._folder / "jobs" / f"{checked_name(name, 'job')}-{key}")

    @property
    def _folder(self) -> Path:
        return self.store / "tenants" / self.name
