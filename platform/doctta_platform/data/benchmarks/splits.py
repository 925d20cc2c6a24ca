"""A benchmark as a source, a validation split and a target, written to the store."""

from collections.abc import Callable, Container, Iterator
from typing import Any

from doctta_platform.data.benchmarks.corpus import Corpus, SplitIds
from doctta_platform.data.benchmarks.docvqa import open_docvqa
from doctta_platform.data.benchmarks.funsd import open_funsd
from doctta_platform.data.benchmarks.placed_values import placed
from doctta_platform.data.benchmarks.semeval_time import open_semeval_time
from doctta_platform.data.benchmarks.sroie import open_sroie
from doctta_platform.data.benchmarks.vrdu import open_vrdu
from doctta_platform.data.splits import Splits, dataset_name
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.readers.files import read_text
from doctta_platform.specs.data import DataSettings, Split, SplitFiles
from doctta_platform.specs.names import user_path
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.registry import TASKS

_CORPORA: dict[str, Callable[[Any, bool, Progress], Corpus]] = {
    "funsd": open_funsd,
    "sroie": open_sroie,
    "docvqa": open_docvqa,
    "semeval-time": open_semeval_time,
    "vrdu-registration": open_vrdu,
    "vrdu-adbuy": open_vrdu,
}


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

    def read(split: Split, names: list[str]) -> Iterator[LabelledDocument]:
        if not names:
            raise UserError(f"the {split} split has no document")
        return (corpus.read(name, split, repairs) for name in sorted(names))

    ids = split_ids(data, corpus)
    labelled = placed({split: read(split, ids[split]) for split in ids}, corpus.fields)
    shard_sets, labels, task = {}, set(labelled.fields), TASKS[data.task]
    for split, documents in labelled.documents.items():
        shard_sets[split] = shard_set = tenant.shard_sets.write(
            dataset_name(data, split), documents
        )
        if not shard_set.summary.words:
            raise UserError(f"the {split} split has only blank pages; there is nothing to read")
        if split != "target" and not task.takes_questions:
            labels |= _source_labels(split, shard_set)
    boxes = [f"Boxes: {repairs}"] if repairs != BoxRepairs() else []
    return Splits(
        datasets=(shard_sets["train"], shard_sets["validation"], shard_sets["target"]),
        labels=tuple(sorted(labels)),
        has_boxes=corpus.has_boxes,
        has_images=images and corpus.has_boxes,
        notes=(corpus.credit, *corpus.notes, *labelled.notes, *boxes),
        task=task,
        fields=labelled.fields,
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
