"""A tenant's models: numbered, immutable versions, and a pointer to the one that serves."""

import shutil
import uuid
from collections.abc import Callable, Container, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version as installed_version
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from doctta_platform.errors import DamagedError, NotFoundError, UserError
from doctta_platform.filesystem.paths import (
    Layered,
    StorePath,
    children,
    local_folder,
    remove,
    remove_tree,
    swap,
    walk,
    whole_file,
    writing_folder,
)
from doctta_platform.models.config import ADAPTER_FILE, WEIGHTS_FILE
from doctta_platform.store.files import (
    change_record,
    checksums_of,
    encode,
    find_record,
    key_of,
    now,
    read_record,
    those_readable,
    verify,
    who,
)
from doctta_platform.store.job_state import Fence
from doctta_platform.store.origin import Origin

MANIFEST = "manifest.json"

_LIBRARIES = ("doctta-platform", "torch", "transformers", "tokenizers")
_REMEDY = "restore it from a backup, or use another version"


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
    origin: Origin | None = None
    """Earlier releases did not record it."""


@dataclass(frozen=True)
class ModelVersion:
    version: int
    created: str
    provenance: Provenance
    libraries: dict[str, str]
    files: dict[str, str]
    upload: str | None = None
    """The folder under `files/` that has them. Before format 4 they lie beside the manifest."""
    pooled: bool = False
    """That folder is under the store's `shared/files/`, for all tenants that took the model."""

    @property
    def base(self) -> int | None:
        """The version that an adapter is a difference from."""
        is_adapter = ADAPTER_FILE in self.files and WEIGHTS_FILE not in self.files
        return self.provenance.parent if is_adapter else None


@dataclass(frozen=True)
class Promotion:
    """Its fields are the keys of `models history --json`."""

    action: Literal["promote", "rollback"]
    version: int
    replaced: int | None
    by: str
    job: str | None
    at: str


@dataclass(frozen=True)
class _Serving:
    history: list[int] = field(default_factory=list)
    """Promoted versions, oldest first. The last one serves; a rollback removes it."""
    promotions: list[Promotion] = field(default_factory=list)
    """Only ever added to, and in the same write as the pointer."""
    generation: int = 0
    deleted: list[int] = field(default_factory=list)
    """Their numbers are never given again."""
    deleting: list[str] = field(default_factory=list)
    """What a deletion has yet to remove, in order, from the tenant's folder."""

    @property
    def version(self) -> int | None:
        return self.history[-1] if self.history else None


@dataclass(frozen=True)
class Model:
    folder: StorePath
    fence: Fence | None = field(default=None, compare=False)
    """Of the job that is changing it."""

    @property
    def name(self) -> str:
        return self.folder.name

    def exists(self) -> bool:
        return bool(self.numbers())

    def versions(self) -> list[ModelVersion]:
        return [read_record(self._manifest(number), ModelVersion) for number in self.numbers()]

    def readable_versions(self, damaged: list[str] | None) -> list[ModelVersion]:
        """What is wrong with each of the others is added to `damaged`."""
        return those_readable(self.numbers(), self.version, damaged)

    def version(self, number: int) -> ModelVersion:
        if self._may_have(number) and (found := find_record(self._manifest(number), ModelVersion)):
            return found
        listed = ", ".join(map(str, self.numbers()))
        raise NotFoundError(f"model {self.name} has no version {number}; it has {listed}")

    def made_by(self, recipe: str) -> ModelVersion | None:
        return _made_by(recipe, self.readable_versions([]))

    def origin_of(self, number: int) -> int:
        """The version before any adaptation."""
        made = self.version(number).provenance
        return self.origin_of(made.parent) if made.kind == "adapted" and made.parent else number

    def folder_of(self, number: int) -> StorePath:
        return self.files_of(self.version(number))

    def verified_folder(self, number: int) -> StorePath:
        return self._verified(self.version(number))

    def layers_of(self, number: int) -> Layered:
        """All that is needed to load it."""
        own = self._verified(version := self.version(number))
        return (self.verified_folder(version.base), own) if version.base else own

    def files_of(self, version: ModelVersion) -> StorePath:
        if not version.upload:
            return self._manifest(version.version).parent
        return (self._pool if version.pooled else self.folder / "files") / version.upload

    def _verified(self, version: ModelVersion) -> StorePath:
        verify(folder := self.files_of(version), version.files, _REMEDY)
        return folder

    @contextmanager
    def local_copy(self, number: int, with_base: bool = True) -> Iterator[Path]:
        """A version's files on this machine, checked against their manifest."""
        stored = self.files_of(version := self.version(number))
        with local_folder(stored) as folder:
            try:
                verify(folder, version.files, _REMEDY)
            except UserError as error:
                raise DamagedError(str(error).replace(str(folder), str(stored))) from None
            if not (with_base and version.base):
                yield folder
                return
            with self.local_copy(version.base) as base, local_folder((base, folder)) as both:
                yield both

    def publish(self, files: Path, provenance: Provenance) -> ModelVersion:
        """Add the folder's files as the next version. Publishing a recipe again adds nothing.

        They go where nothing else writes, and then one conditional write makes them a version.
        """
        self.check_may_write()
        upload = self.folder / "files" / uuid.uuid4().hex
        version = self._add(provenance, _copy(files, upload), upload.name, pooled=False)
        if version.upload != upload.name:
            remove_tree(upload)
        return version

    def adopt(self, shared: "Model", number: int) -> ModelVersion:
        """A shared version as one's own. It outlives the offer. All who take it hold one copy."""
        self.check_may_write()
        theirs = shared.version(number)
        pooled = self._pool / key_of(theirs.files)
        # So that `gc` spares it until our manifest names it.
        with whole_file(pooled / ".last-wanted"):
            pass
        try:
            verify(pooled, checksums := theirs.files, _REMEDY)
        except UserError:
            with shared.local_copy(number) as files:
                checksums = _copy(files, pooled)
        return self._add(replace(theirs.provenance, parent=None), checksums, pooled.name, True)

    def _add(
        self, provenance: Provenance, checksums: dict[str, str], upload: str, pooled: bool
    ) -> ModelVersion:
        libraries = {name: installed_version(name) for name in _LIBRARIES}
        while not (existing := _made_by(provenance.recipe, versions := self.versions())):
            number = max([0, *(one.version for one in versions), *self._pointer().deleted]) + 1
            version = ModelVersion(number, now(), provenance, libraries, checksums, upload, pooled)
            self.check_may_write()
            if swap(self._manifest(number), None, encode(version)):
                return version
        return existing

    @property
    def _pool(self) -> StorePath:
        return pool_of(self.folder.parent.parent.parent.parent)

    def served_before(self) -> list[int]:
        """The serving version, and then those that rollbacks would go back to."""
        return self._pointer().history[::-1]

    def serving(self) -> int | None:
        return self._pointer().version

    def chosen(self, number: int | None) -> int:
        """The version asked for, or else the one that serves."""
        if (number := self.serving() if number is None else number) is None:
            raise UserError(f"no version of {self.name} serves; promote one, or give --version")
        return number

    def promotions(self) -> list[Promotion]:
        return self._pointer().promotions

    def promote(self, number: int) -> None:
        self._check_whole(number)
        self._move(lambda before: [*before.history, *[number] * (before.version != number)])

    def replace_serving(self, expected: int | None, number: int) -> bool:
        """Promote a version, unless someone has moved the pointer away from `expected`."""
        self.verified_folder(number)

        def history(before: _Serving) -> list[int]:
            return [*before.history, *[number] * (expected == before.version != number)]

        return self._move(history) == number

    def roll_back(self) -> int:
        """Undo the last promotion, and return the version that then serves."""

        def history(before: _Serving) -> list[int]:
            if len(before.history) < 2:
                raise UserError(f"model {self.name} has no earlier promotion to go back to")
            self._check_whole(before.history[-2])
            return before.history[:-1]

        return self.chosen(self._move(history))

    def shut_out_stopped_drivers(self) -> None:
        """One may have passed its fence and then slept. After this write its swap is refused."""

        def touched(before: _Serving | None) -> _Serving:
            return replace(before or _Serving(), generation=before.generation + 1 if before else 1)

        change_record(self.folder / "serving.json", _Serving, touched)

    def mark_deleted(self, numbers: Set[int], paths: Sequence[str], stop_serving: bool) -> None:
        """The one step after which they can neither serve nor be gone back to."""

        def marked(stored: _Serving | None) -> _Serving:
            before = stored or _Serving()
            if before.version in numbers and not stop_serving:
                raise UserError(f"{self.name} version {before.version} has just been promoted")
            others = (number for number in before.history if number not in numbers)
            return replace(
                before,
                history=[number for number, _ in groupby(others)],
                deleted=sorted({*before.deleted, *numbers}),
                deleting=list(dict.fromkeys([*before.deleting, *paths])),
            )

        change_record(self.folder / "serving.json", _Serving, marked)

    def left_to_delete(self) -> list[str]:
        return self._pointer().deleting

    def was_deleted(self, number: int) -> bool:
        return number in self._pointer().deleted

    def end_deletion(self, removed: Container[str]) -> None:
        """A model without a version goes altogether, and its name is free again."""
        if not self.exists():
            for name in set(children(self.folder)) - {"serving.json"}:
                remove(self.folder / name)
            remove_tree(self.folder)
            return

        def ended(stored: _Serving | None) -> _Serving:
            before = stored or _Serving()
            return replace(before, deleting=[one for one in before.deleting if one not in removed])

        change_record(self.folder / "serving.json", _Serving, ended)

    def _move(self, history_after: Callable[[_Serving], list[int]]) -> int | None:
        def moved(stored: _Serving | None) -> _Serving:
            # Between reading the pointer and swapping it, so that no takeover can slip past.
            self.check_may_write()
            before = stored or _Serving()
            if (history := history_after(before)) == before.history:
                return before
            if history[-1] in before.deleted:
                raise NotFoundError(f"{self.name} version {history[-1]} has been deleted")
            promotion = Promotion(
                action="promote" if len(history) > len(before.history) else "rollback",
                version=history[-1],
                replaced=before.version,
                by=self.fence.by if self.fence else who(),
                job=self.fence.job if self.fence else None,
                at=now(),
            )
            return replace(before, history=history, promotions=[*before.promotions, promotion])

        return change_record(self.folder / "serving.json", _Serving, moved).version

    def _check_whole(self, number: int) -> None:
        with self.local_copy(number):
            pass

    def check_may_write(self) -> None:
        if self.fence:
            self.fence.check()

    def _pointer(self) -> _Serving:
        return find_record(self.folder / "serving.json", _Serving) or _Serving()

    def _manifest(self, number: int) -> StorePath:
        return self.folder / "versions" / str(number) / MANIFEST

    def _may_have(self, number: int) -> bool:
        return 0 < number < 2**63

    def numbers(self) -> list[int]:
        folders = (one.name.removesuffix(f"/{MANIFEST}") for one in walk(self.folder / "versions"))
        return sorted(int(folder) for folder in folders if folder.isdecimal())


def pool_of(store: StorePath) -> StorePath:
    return store / "shared" / "files"


def _copy(files: Path, folder: StorePath) -> dict[str, str]:
    """Gives their checksums."""
    with writing_folder(folder) as staged:
        ignore = shutil.ignore_patterns(MANIFEST, ".*")
        shutil.copytree(files, staged, ignore=ignore, dirs_exist_ok=True)
        return checksums_of(staged)


def _made_by(recipe: str, versions: list[ModelVersion]) -> ModelVersion | None:
    return next((one for one in versions if one.provenance.recipe == recipe), None)
