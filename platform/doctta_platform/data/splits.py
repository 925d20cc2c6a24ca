"""A benchmark as a source, a validation split and a target, written to the store."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

from doctta_platform.data.benchmarks.corpus import Corpus, SplitIds
from doctta_platform.data.benchmarks.docvqa import open_docvqa
from doctta_platform.data.benchmarks.funsd import open_funsd
from doctta_platform.data.benchmarks.semeval_time import open_semeval_time
from doctta_platform.data.benchmarks.sroie import open_sroie
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.tags import entities_of, tag_set
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig
from doctta_platform.progress import Progress
from doctta_platform.readers.files import read_text
from doctta_platform.specs.data import DataSettings, OwnData, Split, SplitFiles
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.names import user_path
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.registry import TASKS
from doctta_platform.tasks.task import Task

_CORPORA: dict[str, Callable[[Any, bool, Progress], Corpus]] = {
    "funsd": open_funsd,
    "sroie": open_sroie,
    "docvqa": open_docvqa,
    "semeval-time": open_semeval_time,
}


@dataclass(frozen=True)
class Start:
    """A stored model that a job starts from."""

    model: Model
    version: ModelVersion
    config: ModelConfig


@dataclass(frozen=True)
class Splits:
    """Of a tenant's own data, any of the three may be empty."""

    train: ShardSet
    validation: ShardSet
    target: ShardSet
    labels: tuple[str, ...]
    """From the source's pages alone. Question answering has none."""
    has_boxes: bool
    has_images: bool
    notes: tuple[str, ...]
    task: Task
    fields: Fields = field(default_factory=dict)
    start: Start | None = None
    trains: bool = True
    """Off, the model to start from is the source model as it is."""
    pictures: Dataset | None = None
    """Where the images of the target's pages are kept."""
    handed_over: dict[Split, ShardSet] = field(default_factory=dict)
    """Any `check` and `reviewed` split."""
    check_name: str | None = None
    """The check split's dataset, which a job need not have named."""

    def by_name(self) -> dict[Split, ShardSet]:
        return {
            "train": self.train,
            "validation": self.validation,
            "target": self.target,
            **self.handed_over,
        }

    def describe(self) -> list[str]:
        counts = ", ".join(_describe(*item) for item in self.by_name().items() if item[1].shards)
        labels = f". Labels: {', '.join(self.labels)}" if self.labels else ""
        return [*self.notes, f"Documents: {counts}{labels}"]

    def tags(self) -> tuple[str, ...]:
        return tag_set(self.labels) if self.labels else ()


def dataset_name(data: DataSettings | OwnData, split: Split) -> str:
    return f"{data.benchmark}-{split}"


def split_ids(data: DataSettings, corpus: Corpus) -> SplitIds:
    if data.split_files:
        return _listed_splits(data.split_files, corpus.ids)
    ids, count = corpus.split_by_rule(), data.development_pages
    if count >= len(ids["train"]):
        raise UserError(f"found {len(ids['train'])} training pages; lower data.development_pages")
    return ids | {"train": ids["train"][count:], "target": ids["train"][:count]} if count else ids


def open_corpus(data: DataSettings, progress: Progress, images: bool = False) -> Corpus:
    return _CORPORA[data.benchmark](data, images, progress)


def write_splits(
    data: DataSettings, tenant: Tenant, progress: Progress, images: bool = False
) -> Splits:
    """Page images are stored only for a backbone that reads them."""
    corpus, repairs = open_corpus(data, progress, images), BoxRepairs()
    shard_sets, labels, task = {}, set[str](), TASKS[data.task]
    for split, names in split_ids(data, corpus).items():
        if not names:
            raise UserError(f"the {split} split has no document")
        documents = (corpus.read(name, split, repairs) for name in sorted(names))
        shard_sets[split] = shard_set = tenant.shard_sets.write(
            dataset_name(data, split), documents
        )
        if not shard_set.summary.words:
            raise UserError(f"the {split} split has only blank pages; there is nothing to read")
        if split != "target" and not task.takes_questions:
            labels |= _source_labels(split, shard_set)
    boxes = [f"Boxes: {repairs}"] if repairs != BoxRepairs() else []
    return Splits(
        train=shard_sets["train"],
        validation=shard_sets["validation"],
        target=shard_sets["target"],
        labels=tuple(sorted(labels)),
        has_boxes=corpus.has_boxes,
        has_images=images and corpus.has_boxes,
        notes=(corpus.credit, *corpus.notes, *boxes),
        task=task,
    )


def _listed_splits(lists: SplitFiles, known: Container[str]) -> SplitIds:
    files: dict[Split, str] = {
        "train": lists.train,
        "validation": lists.validation,
        "target": lists.target,
    }
    split_of: dict[str, Split] = {}
    for split, file in files.items():
        try:
            lines = read_text(user_path(file)).splitlines()
        except UserError as error:
            raise UserError(f"data.split_files.{split}: {error}") from None
        for number, name in enumerate(map(str.strip, lines), start=1):
            if name and name not in known:
                raise UserError(f"{file}: line {number}: there is no page {name[:80]!r}")
            if name and split_of.setdefault(name, split) != split:
                raise UserError(f"{file}: line {number}: {name} is in the {split_of[name]} split")
        if split not in split_of.values():
            raise UserError(f"{file} lists no page")
    return {split: [name for name in split_of if split_of[name] == split] for split in files}


def _source_labels(split: Split, shard_set: ShardSet) -> set[str]:
    pages = shard_set.labelled_documents()
    labels = {entity.label for page in pages for entity in entities_of(page.tags)}
    if not labels:
        raise UserError(f"the {split} split has no labelled entity; source pages need labels")
    return labels


def _describe(split: Split, shard_set: ShardSet) -> str:
    blank = shard_set.summary.blank_documents
    return f"{shard_set.summary.documents} {split}" + (
        f" ({blank} blank, skipped)" if blank else ""
    )
