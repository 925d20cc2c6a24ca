"""FUNSD as a source, a validation split and a target, written to the store."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import entities_of, tag_set, tags_in_order
from doctta_platform.errors import UserError
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.specs.job import DataSettings, SplitFiles
from doctta_platform.specs.names import user_path
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.orders import Split
from doctta_platform.workflows.funsd_files import LICENCE, find_annotations
from doctta_platform.workflows.progress import Progress

# Fixed, not the job's seed: every run of the benchmark has the same splits.
_SPLIT_SEED = 42


@dataclass(frozen=True)
class Splits:
    train: Dataset
    validation: Dataset
    target: Dataset
    labels: tuple[str, ...]
    """From the source's pages alone."""
    repairs: BoxRepairs

    def by_name(self) -> dict[Split, Dataset]:
        return {"train": self.train, "validation": self.validation, "target": self.target}

    def describe(self) -> list[str]:
        pages = ", ".join(_describe(*item) for item in self.by_name().items())
        boxes = [f"Boxes: {self.repairs}"] if self.repairs != BoxRepairs() else []
        return [LICENCE, f"Pages: {pages}. Labels: {', '.join(self.labels)}", *boxes]

    def tags(self) -> tuple[str, ...]:
        return tag_set(self.labels)


def dataset_name(split: Split) -> str:
    return f"funsd-{split}"


def write_funsd_splits(data: DataSettings, tenant: Tenant, progress: Progress) -> Splits:
    files = find_annotations(data, progress)
    if data.split_files:
        ids = _listed_splits(data.split_files, files)
    else:
        pages = ((name, read_funsd(file, BoxRepairs()).document) for name, file in files.items())
        ids = split_by_rule({name: len(page.written_words()) for name, page in pages}, data)

    repairs = BoxRepairs()

    def without_blank_words(split: Split) -> Iterator[LabelledDocument]:
        # As in the published results on FUNSD, blank words are neither learnt from nor scored.
        for name in sorted(ids[split]):
            page = read_funsd(files[name], repairs)
            written = page.document.written_words()
            tags = tags_in_order(entities_of(page.tags), written)
            yield LabelledDocument(page.document.select(written), tuple(tags))

    datasets = {s: tenant.datasets.write(dataset_name(s), without_blank_words(s)) for s in ids}
    labels: set[str] = set()
    for split, dataset in datasets.items():
        if not dataset.summary.words:
            raise UserError(f"the {split} split has only blank pages; there is nothing to read")
        if split != "target":
            labels |= _source_labels(split, dataset)
    train, validation, target = datasets["train"], datasets["validation"], datasets["target"]
    return Splits(train, validation, target, tuple(sorted(labels)), repairs)


def split_by_rule(word_counts: Mapping[str, int], data: DataSettings) -> dict[Split, list[str]]:
    """The sparsest pages are the target, as sparsely filled forms are in the DocTTA paper."""

    def sparsest_first(names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: (word_counts[name], name))

    set_apart = data.target_pages + data.validation_pages + data.development_pages
    if len(word_counts) <= set_apart:
        raise UserError(
            f"found {len(word_counts)} pages, and the target and validation splits take"
            f" {set_apart}; lower data.target_pages or data.validation_pages"
        )
    ranked = sparsest_first(list(word_counts))
    target, source = ranked[: data.target_pages], sorted(ranked[data.target_pages :])
    random.Random(_SPLIT_SEED).shuffle(source)
    validation, train = source[: data.validation_pages], source[data.validation_pages :]
    if data.development_pages:
        ranked = sparsest_first(train)
        target, train = ranked[: data.development_pages], ranked[data.development_pages :]
    return {"train": train, "validation": validation, "target": target}


def _listed_splits(lists: SplitFiles, known: Mapping[str, Path]) -> dict[Split, list[str]]:
    files: dict[Split, str] = {
        "train": lists.train,
        "validation": lists.validation,
        "target": lists.target,
    }
    split_of: dict[str, Split] = {}
    for split, file in files.items():
        try:
            lines = user_path(file).read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise UserError(f"data.split_files.{split}: cannot read {file}: {error}") from None
        for number, name in enumerate(map(str.strip, lines), start=1):
            if name and name not in known:
                raise UserError(f"{file}: line {number}: there is no page {name[:80]!r}")
            if name and split_of.setdefault(name, split) != split:
                raise UserError(f"{file}: line {number}: {name} is in the {split_of[name]} split")
        if split not in split_of.values():
            raise UserError(f"{file} lists no page")
    return {split: [name for name in split_of if split_of[name] == split] for split in files}


def _source_labels(split: Split, dataset: Dataset) -> set[str]:
    pages = dataset.labelled_documents()
    labels = {entity.label for page in pages for entity in entities_of(page.tags)}
    if not labels:
        raise UserError(f"the {split} split has no labelled entity; source pages need labels")
    return labels


def _describe(split: Split, dataset: Dataset) -> str:
    blank = dataset.summary.blank_documents
    return f"{dataset.summary.documents} {split}" + (f" ({blank} blank, skipped)" if blank else "")
