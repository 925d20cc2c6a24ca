"""A tenant's own datasets, and any model to start from, as a job's splits."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from doctta_platform.data.labels import fields_of, labelled_entries, labels_of, task_of
from doctta_platform.data.leakage import also_in, shard_sets_learnt, text_keys
from doctta_platform.data.splits import Splits, Start, dataset_name
from doctta_platform.data.view import View
from doctta_platform.documents.field_tags import Unplaced
from doctta_platform.errors import UserError
from doctta_platform.specs.data import OwnData, Split
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.shares import SharedModel
from doctta_platform.store.tenant import Tenant

_ENOUGH_TO_VALIDATE = 5


def find_start(spec: JobSpec, data: OwnData, tenant: Tenant) -> Start | None:
    if spec.from_model is None:
        return None
    model = tenant.models.existing(spec.from_model)
    number = model.chosen(spec.from_version)
    if spec.from_version is None and not data.source:
        # Adapting what was adapted before would let errors pile up, and never find its own job.
        number = model.origin_of(number)
    return Start.of(model, number)


def write_own_splits(
    spec: JobSpec, data: OwnData, tenant: Tenant, start: Start | None, images: bool
) -> Splits:
    names = (data.source, data.validation, data.target)
    source, checked, target = (tenant.datasets.existing(name) if name else None for name in names)
    task = task_of(data, start, source)
    labels = [] if task.takes_questions else labels_of(start, source)
    fields = {} if task.takes_questions else fields_of(spec, start, source, labels)
    writer = _Writer(data, tenant, View(task, fields, labels, data.questions, images), [])
    models = (start.model if start else None, tenant.models.named(spec.name))
    own = [model for model in models if model and not isinstance(model, SharedModel)]
    versions = [version for model in own for version in model.versions()]

    if source:
        learnt = text_keys(writer.inherit("train", start)) if start else set()
        held_out = (
            labelled_entries(checked)
            if checked
            else set_apart(labelled_entries(source), data.validation_share, learnt)
        )
        train = writer.write(
            "train",
            source,
            writer.apart(source, labelled_entries(source), _keys(held_out), bool(checked)),
        )
        validation = writer.write("validation", checked or source, held_out)
    else:
        assert start is not None
        train = writer.inherit("train", start)
        if checked:
            taught = also_in([train, *shard_sets_learnt(tenant, versions, ["reviewed"])], checked)
            held_out = writer.apart(checked, labelled_entries(checked), taught)
            validation = writer.write("validation", checked, held_out)
        else:
            validation = writer.inherit("validation", start)
    if source and not task.takes_questions:
        writer.describe_labels(train, labels)
    seen = text_keys(train) | text_keys(validation)
    handed_over, check = _handed_over(writer, versions, train, validation)
    seen = seen.union(*map(text_keys, handed_over.values()))
    adapted_to = writer.write(
        "target", target, writer.apart(target, target.entries, seen) if target else []
    )
    if (
        target
        and task.takes_questions
        and not any(one.document.questions for one in adapted_to.labelled_documents(False))
    ):
        raise UserError(
            f"{target.name} has no questions to adapt on; ask some with --question TEXT"
        )

    others = (tenant.datasets.existing(name) for name in (check, data.reviewed) if name)
    used = [one for one in (source, checked, target, *others) if one]
    of_text = [one.name for one in used if any(entry.is_text for entry in one.entries)]
    if of_text and start and start.config.needs_boxes:
        raise UserError(
            f"{start.model.name} needs words with their boxes, and {of_text[0]} has plain text"
        )
    return Splits(
        datasets=(train, validation, adapted_to),
        labels=tuple(sorted(labels)),
        has_boxes=not of_text,
        has_images=images,
        notes=tuple(writer.notes),
        task=task,
        fields=fields,
        start=start,
        trains=source is not None,
        pictures=target.name if target else None,
        handed_over=handed_over,
        check_name=check,
    )


def _handed_over(
    writer: "_Writer", versions: Sequence[ModelVersion], train: ShardSet, validation: ShardSet
) -> tuple[dict[Split, ShardSet], str | None]:
    """Any reviewed and check split, and the dataset that the latter is from.

    No page that this job or any version of the model learns from may also check it.
    """
    tenant, data, written = writer.tenant, writer.data, dict[Split, ShardSet]()

    def write(split: Split, name: str, taken: Iterable[ShardSet]) -> None:
        dataset = tenant.datasets.existing(name)
        entries = writer.apart(dataset, labelled_entries(dataset), also_in(taken, dataset))
        written[split] = writer.write(split, dataset, entries)
        documents = written[split].labelled_documents(images=False)
        if writer.view.task.takes_questions and not any(any(one.answers) for one in documents):
            raise UserError(
                f"{name} has no answers to questions, so it can neither teach nor check a question"
                " model; add its documents with their answers, in SQuAD's form"
            )

    if data.reviewed:
        write("reviewed", data.reviewed, [validation])
    learnt = [train, *written.values(), *shard_sets_learnt(tenant, versions)]
    if check := data.check or _standing_check(writer, versions, learnt):
        write("check", check, learnt)
    return written, check


def _standing_check(
    writer: "_Writer", versions: Sequence[ModelVersion], learnt: Sequence[ShardSet]
) -> str | None:
    """What the model was last checked or calibrated on guards later jobs too, if it still can."""
    data, datasets = writer.data, writer.tenant.datasets
    # A shared model's settings name another tenant's datasets.
    made = [version.provenance.settings for version in versions if not version.pooled]
    names = [one[key] for key in ("calibrated_on", "check") for one in made if key in one]
    if not names or "check" in data.model_fields_set:
        return None
    dataset = datasets.named(names[-1])
    usable = _keys(one for one in dataset.entries if one.labels_key)
    usable -= also_in(learnt, dataset)
    takes_target = data.target and _keys(datasets.named(data.target).entries) <= usable
    if not usable or takes_target:
        writer.notes.append(f"No check set: {dataset.name} has no documents left to check by")
        return None
    writer.notes.append(f"Checking on {dataset.name}, as for an earlier version")
    return dataset.name


def set_apart(entries: Sequence[Entry], share: float, learnt: set[str]) -> list[Entry]:
    """By a hash of their text, so that a document keeps its side as the dataset grows.

    What the model to start from has `learnt` is used only if there is nothing else.
    """
    keys = sorted(_keys(entries))
    if len(keys) < 2:
        raise UserError("training takes at least two different labelled documents: one validates")
    fresh = [key for key in keys if key not in learnt] or keys
    by_hash = sum(int(key, 16) < share * 16 ** len(key) for key in fresh)
    count = max(by_hash, min(math.ceil(share * len(fresh)), _ENOUGH_TO_VALIDATE))
    chosen = set(fresh[: min(count, len(keys) // 2 if share <= 0.5 else len(keys) - 1)])
    return [entry for entry in entries if entry.text_key in chosen]


@dataclass(frozen=True)
class _Writer:
    data: OwnData
    tenant: Tenant
    view: View
    notes: list[str]

    def write(self, split: Split, dataset: Dataset | None, entries: Iterable[Entry]) -> ShardSet:
        view, ids = replace(self.view, unplaced=Unplaced()), {entry.id for entry in entries}
        documents = view.of(dataset, ids) if dataset else ()
        shard_set = self.tenant.shard_sets.write(dataset_name(self.data, split), documents)
        if dataset and shard_set.summary.documents == shard_set.summary.blank_documents:
            raise UserError(f"{dataset.name} has only blank pages; there is nothing to read")
        for values, why in (
            (view.unplaced.not_found, "are not among its words"),
            (view.unplaced.ambiguous, "are ambiguous, and are neither taught nor scored"),
        ):
            if values and split != "target":
                self.notes.append(f"{len(values)} values of the {split} split {why}")
        return shard_set

    def inherit(self, split: Literal["train", "validation"], start: Start) -> ShardSet:
        """What the model was trained or validated on. Empty if the store does not have it."""
        return self.tenant.data_of(start.version, split) or self.write(split, None, ())

    def apart(
        self, dataset: Dataset, entries: Sequence[Entry], taken: set[str], say: bool = True
    ) -> list[Entry]:
        kept = [entry for entry in entries if entry.text_key not in taken]
        if not kept:
            raise UserError(
                f"every document of {dataset.name} is also in the job's other data, and none"
                " may be on both sides of a split; name a dataset of other documents"
            )
        if say and (count := len(entries) - len(kept)):
            self.notes.append(
                f"Left out of {dataset.name}: {count} documents that another split has"
            )
        return kept

    def describe_labels(self, train: ShardSet, labels: Sequence[str]) -> None:
        documents = train.labelled_documents(images=False)
        counts = Counter(entity.label for one in documents for entity in one.entities)
        if not counts:
            raise UserError(
                f"the training documents of {self.data.source} have no entity; if their values came"
                " from a CSV, none could be placed among their words"
            )
        if unseen := [label for label in labels if not counts[label]]:
            self.notes.append(f"No training example of: {', '.join(unseen)}")


def _keys(entries: Iterable[Entry]) -> set[str]:
    return {entry.text_key for entry in entries}
