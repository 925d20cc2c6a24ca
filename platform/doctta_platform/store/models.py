"""A tenant's models: numbered, immutable versions, and a pointer to the one that serves."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from doctta_platform.errors import UserError
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import (
    now,
    read_record,
    seal,
    staging_folder,
    verify,
    write_record,
)

_LIBRARIES = ("doctta-platform", "torch", "transformers", "tokenizers")


@dataclass(frozen=True)
class Provenance:
    """How a version was made."""

    kind: Literal["source", "adapted", "imported"]
    recipe: str
    """A key of all that the weights depend on. A model has one version for each."""
    job: str
    parent: int | None
    data: dict[str, str]
    settings: dict[str, Any]
    seed: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class ModelVersion:
    version: int
    created: str
    provenance: Provenance
    libraries: dict[str, str]
    files: dict[str, str]


@dataclass(frozen=True)
class _Serving:
    history: list[int]
    """Promoted versions, oldest first. The last one serves; a rollback removes it."""


@dataclass(frozen=True)
class Model:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def versions(self) -> list[ModelVersion]:
        return [self.version(number) for number in self._numbers()]

    def version(self, number: int) -> ModelVersion:
        if number not in (numbers := self._numbers()):
            listed = ", ".join(map(str, numbers))
            raise UserError(f"model {self.name} has no version {number}; it has {listed}")
        return read_record(self.folder_of(number) / "manifest.json", ModelVersion)

    def made_by(self, recipe: str) -> ModelVersion | None:
        return next((one for one in self.versions() if one.provenance.recipe == recipe), None)

    def verified_folder(self, number: int) -> Path:
        """A version's folder, once its files have been checked against the manifest."""
        remedy = "restore it from a backup, or use another version"
        verify(self.folder_of(number), self.version(number).files, remedy)
        return self.folder_of(number)

    def publish(self, files: Path, provenance: Provenance) -> ModelVersion:
        """Add the folder's files as the next version. Publishing a recipe again adds nothing."""
        with staging_folder(self.folder / "versions") as staged:
            ignore = shutil.ignore_patterns("manifest.json")
            shutil.copytree(files, staged, ignore=ignore, dirs_exist_ok=True)
            checksums = seal(staged)
            with self._lock():
                if existing := self.made_by(provenance.recipe):
                    return existing
                number = max(self._numbers(), default=0) + 1
                libraries = {name: installed_version(name) for name in _LIBRARIES}
                version = ModelVersion(number, now(), provenance, libraries, checksums)
                write_record(staged / "manifest.json", version)
                staged.rename(self.folder_of(number))
        return version

    def serving(self) -> int | None:
        history = self._history()
        return history[-1] if history else None

    def chosen(self, number: int | None) -> int:
        """The version asked for, or else the one that serves."""
        if (number := self.serving() if number is None else number) is None:
            raise UserError(f"no version of {self.name} serves; promote one, or give --version")
        return number

    def origin_of(self, number: int) -> int:
        """The version before any adaptation."""
        made = self.version(number).provenance
        return self.origin_of(made.parent) if made.kind == "adapted" and made.parent else number

    def promote(self, number: int) -> None:
        while not self.replace_serving(self.serving(), number):
            pass

    def replace_serving(self, expected: int | None, number: int) -> bool:
        """Promote a version, unless someone has moved the pointer away from `expected`."""
        self.verified_folder(number)
        with self._lock():
            serving = self.serving()
            if serving == expected and serving != number:
                write_record(self.folder / "serving.json", _Serving([*self._history(), number]))
            return serving in (expected, number)

    def roll_back(self) -> int:
        """Undo the last promotion, and return the version that then serves."""
        with self._lock():
            earlier = self._history()[:-1]
            if not earlier:
                raise UserError(f"model {self.name} has no earlier promotion to go back to")
            self.verified_folder(earlier[-1])
            write_record(self.folder / "serving.json", _Serving(earlier))
        return earlier[-1]

    def exists(self) -> bool:
        return bool(self._numbers())

    def _numbers(self) -> list[int]:
        folders = (self.folder / "versions").glob("*")
        return sorted(int(folder.name) for folder in folders if folder.name.isdecimal())

    def folder_of(self, number: int) -> Path:
        return self.folder / "versions" / str(number)

    def _history(self) -> list[int]:
        file = self.folder / "serving.json"
        return read_record(file, _Serving).history if file.exists() else []

    def _lock(self) -> FileLock:
        return FileLock(self.folder / ".lock")


@dataclass(frozen=True)
class Models:
    folder: Path

    def named(self, name: str) -> Model:
        """The model of this name, which need have no version yet."""
        return Model(self.folder / checked_name(name, "model"))

    def existing(self, name: str) -> Model:
        model = self.named(name)
        if not model.exists():
            others = ", ".join(other.name for other in self.all())
            hint = f"it has {others}" if others else "train or import one, or check --store"
            raise UserError(f"tenant {self.folder.parent.name} has no model {name!r}; {hint}")
        return model

    def all(self) -> list[Model]:
        return [model for model in map(Model, sorted(self.folder.glob("*"))) if model.exists()]
