"""What passes between the gateway and the replicas."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from doctta_platform.errors import DamagedError
from doctta_platform.inference.predictor import Input, Predictor, agrees_in_int8
from doctta_platform.models.config import CONFIG_FILE, ModelConfig
from doctta_platform.readers.scans.scan import Scan, Wanted
from doctta_platform.readers.source import ReadOptions
from doctta_platform.serving.monitoring.drift import Sighting
from doctta_platform.serving.problems import RefusedError
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.files import key_of
from doctta_platform.store.models import Model, ModelVersion

Files = list[tuple[str, bytes]]
"""Each one's name and content."""
T = TypeVar("T")


@dataclass(frozen=True)
class Weights:
    model: Model
    number: int
    key: str
    """Of its files' checksums, so that tenants who have the same weights share their memory."""

    @classmethod
    def of(cls, model: Model, version: ModelVersion) -> "Weights":
        return cls(model, version.version, key_of(version.files))


@dataclass(frozen=True)
class Served:
    """One version of a tenant's model."""

    tenant: str
    predictor: Predictor
    whole: Weights
    adapter: Weights | None
    manifest: str
    """A key of it. A tenant that was deleted and made anew has another under the same number."""

    @classmethod
    def of(cls, tenant: str, model: Model, number: int, known: "Served | None" = None) -> "Served":
        version = model.version(number)
        manifest = key_of(version.created, version.upload, version.files)
        if known and known.manifest == manifest:
            return known
        try:
            content = (model.files_of(version) / CONFIG_FILE).read_bytes()
        except FileNotFoundError:
            content = b""
        if hashlib.sha256(content).hexdigest() != version.files.get(CONFIG_FILE):
            raise DamagedError(f"{model.name} version {number}: {CONFIG_FILE} is damaged")
        config, own = ModelConfig.model_validate_json(content), Weights.of(model, version)
        files = partial(model.local_copy, number)
        predictor = Predictor(files, model.name, number, config, agrees_in_int8(version))
        if version.base:
            base = Weights.of(model, model.version(version.base))
            return cls(tenant, predictor, base, own, manifest)
        return cls(tenant, predictor, own, None, manifest)

    @property
    def key(self) -> str:
        return (self.adapter or self.whole).key


class ReadRequest(Generic[T]):
    """What a reader is asked for. It answers with a `T`."""


@dataclass(frozen=True)
class Upload(ReadRequest[list[Input]]):
    predictor: Predictor
    files: Files
    pictures: Files
    """Not documents: they are read only if one of the files wants its page's image."""
    options: ReadOptions
    questions: list[str]
    scanned: list[Scan] | None = None
    """The pages of its one file, if `NextPages` has read them already."""


@dataclass(frozen=True)
class Surveyed:
    inputs: list[Input]
    scans: dict[str, int]
    """The PDFs and images that are still to be read, and how many pages each has."""
    left_out: list[str]
    """Each file that gives no document, and why."""
    notes: list[str]


@dataclass(frozen=True)
class Survey(ReadRequest[Surveyed]):
    """All of an upload but its scans, which may take minutes."""

    upload: Upload


@dataclass(frozen=True)
class NextPages(ReadRequest[list[Scan]]):
    """As many of a scan's pages as take about a second, and at least one."""

    name: str
    content: bytes
    start: int
    wanted: Wanted


@dataclass(frozen=True)
class PredictRequest:
    served: Served
    inputs: list[Input]
    word_order: WordOrder | None = None
    draw: bool = False
    precision: float | None = None


@dataclass(frozen=True)
class PredictResponse:
    results: list[bytes]
    """As JSON."""
    sightings: list[Sighting]
    """For each document, what `drift` compares."""
    batch: int
    """The requests that ran together."""


class Replicas(Protocol):
    """A refusal is returned rather than raised, as Ray would log its words."""

    async def read(self, upload: ReadRequest[T]) -> T | RefusedError: ...

    async def answer(
        self, request: PredictRequest
    ) -> PredictResponse | RefusedError | DamagedError: ...

    async def are_ready(self) -> bool: ...
