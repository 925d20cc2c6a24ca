"""A tenant's own datasets, and any model to start from, as a job's splits."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.collections import Collection, Entry
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.shares import SharedModel
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.orders import Split
from doctta_platform.workflows.corpora.splits import Splits, Start, dataset_name
from doctta_platform.workflows.datasets import View
from doctta_platform.workflows.learnt import also_in, datasets_learnt, text_keys
from doctta_platform.workflows.own_labels import fields_of, labelled_entries, labels_of, task_of

_ENOUGH_TO_VALIDATE = 5


def find_start(spec: JobSpec, data: OwnData, tenant: Tenant) -> Start | None:
    if spec.from_model is None:
        return None
    model = tenant.models.existing(spec.from_model)
    number = model.chosen(spec.from_version)
    if spec.from_version is None and not data.source:
        # Adapting what was adapted before would let errors pile up, and never find its own job.
        number = model.origin_of(number)
    return Start(model, model.version(number), ModelConfig.load(model.verified_folder(number)))


def write_own_splits(
    spec: JobSpec, data: OwnData, tenant: Tenant, start: Start | None, images: bool
) -> Splits:
    names = (data.source, data.validation, data.target)
    source, checked, target = (
        tenant.collections.existing(name) if name else None for name in names
    )
    task = task_of(data, start, source)
    labels = labels_of(start, source) if task != "qa" else []
    fields = fields_of(spec, start, source, labels) if task != "qa" else {}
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
            taught = also_in([train, *datasets_learnt(tenant, versions, ["reviewed"])], checked)
            held_out = writer.apart(checked, labelled_entries(checked), taught)
            validation = writer.write("validation", checked, held_out)
        else:
            validation = writer.inherit("validation", start)
    if source and task != "qa":
        writer.describe_labels(train, labels)
    seen = text_keys(train) | text_keys(validation)
    handed_over, check = _handed_over(writer, versions, train, validation)
    seen = seen.union(*map(text_keys, handed_over.values()))
    adapted_to = writer.write(
        "target", target, writer.apart(target, target.entries, seen) if target else []
    )
    if (
        target
        and task == "qa"
        and not any(one.document.questions for one in adapted_to.labelled_documents(False))
    ):
        raise UserError(
            f"{target.name} has no questions to adapt on; ask some with --question TEXT"
        )

    others = (tenant.collections.existing(name) for name in (check, data.reviewed) if name)
    used = [one for one in (source, checked, target, *others) if one]
    of_text = [one.name for one in used if any(entry.is_text for entry in one.entries)]
    if of_text and start and start.config.needs_boxes:
        raise UserError(
            f"{start.model.name} needs words with their boxes, and {of_text[0]} has plain text"
        )
    return Splits(
        train=train,
        validation=validation,
        target=adapted_to,
        labels=tuple(sorted(labels)),
        has_boxes=not of_text,
        has_images=images,
        notes=tuple(writer.notes),
        task=task,
        fields=fields,
        start=start,
        trains=source is not None,
        pictures=target,
        handed_over=handed_over,
        check_name=check,
    )


def _handed_over(
    writer: "_Writer", versions: Sequence[ModelVersion], train: Dataset, validation: Dataset
) -> tuple[dict[Split, Dataset], str | None]:
    """Any reviewed and check split, and the dataset that the latter is from.

    No page that this job or any version of the model learns from may also check it.
    """
    tenant, data, written = writer.tenant, writer.data, dict[Split, Dataset]()

    def write(split: Split, name: str, taken: Iterable[Dataset]) -> None:
        collection = tenant.collections.existing(name)
        entries = writer.apart(collection, labelled_entries(collection), also_in(taken, collection))
        written[split] = writer.write(split, collection, entries)
        documents = written[split].labelled_documents(images=False)
        if writer.view.task == "qa" and not any(any(one.answers) for one in documents):
            raise UserError(
                f"{name} has no answers to questions, so it can neither teach nor check a question"
                " model; add its documents with their answers, in SQuAD's form"
            )

    if data.reviewed:
        write("reviewed", data.reviewed, [validation])
    learnt = [train, *written.values(), *datasets_learnt(tenant, versions)]
    if check := data.check or _standing_check(writer, versions, learnt):
        write("check", check, learnt)
    return written, check


def _standing_check(
    writer: "_Writer", versions: Sequence[ModelVersion], learnt: Sequence[Dataset]
) -> str | None:
    """What the model was last checked or calibrated on guards later jobs too, if it still can."""
    data, collections = writer.data, writer.tenant.collections
    # A shared model's settings name another tenant's datasets.
    made = [version.provenance.settings for version in versions if not version.pooled]
    names = [one[key] for key in ("calibrated_on", "check") for one in made if key in one]
    if not names or "check" in data.model_fields_set:
        return None
    collection = collections.named(names[-1])
    usable = _keys(one for one in collection.entries if one.labels_key)
    usable -= also_in(learnt, collection)
    takes_target = data.target and _keys(collections.named(data.target).entries) <= usable
    if not usable or takes_target:
        writer.notes.append(f"No check set: {collection.name} has no documents left to check by")
        return None
    writer.notes.append(f"Checking on {collection.name}, as for an earlier version")
    return collection.name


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

    def write(
        self, split: Split, collection: Collection | None, entries: Iterable[Entry]
    ) -> Dataset:
        view, ids = replace(self.view, missing=[]), {entry.id for entry in entries}
        documents = view.of(collection, ids) if collection else ()
        dataset = self.tenant.datasets.write(dataset_name(self.data, split), documents)
        if collection and dataset.summary.documents == dataset.summary.blank_documents:
            raise UserError(f"{collection.name} has only blank pages; there is nothing to read")
        if collection and view.missing and split != "target":
            self.notes.append(
                f"{len(view.missing)} values of the {split} split are not among its words"
            )
        return dataset

    def inherit(self, split: Literal["train", "validation"], start: Start) -> Dataset:
        """What the model was trained or validated on. Empty if the store does not have it."""
        return self.tenant.data_of(start.version, split) or self.write(split, None, ())

    def apart(
        self, collection: Collection, entries: Sequence[Entry], taken: set[str], say: bool = True
    ) -> list[Entry]:
        kept = [entry for entry in entries if entry.text_key not in taken]
        if not kept:
            raise UserError(
                f"every document of {collection.name} is also in the job's other data, and none"
                " may be on both sides of a split; name a dataset of other documents"
            )
        if say and (count := len(entries) - len(kept)):
            self.notes.append(
                f"Left out of {collection.name}: {count} documents that another split has"
            )
        return kept

    def describe_labels(self, train: Dataset, labels: Sequence[str]) -> None:
        documents = train.labelled_documents(images=False)
        counts = Counter(entity.label for one in documents for entity in entities_of(one.tags))
        if not counts:
            raise UserError(
                f"the training documents of {self.data.source} have no entity; if their values came"
                " from a CSV, none was found among their words"
            )
        if unseen := [label for label in labels if not counts[label]]:
            self.notes.append(f"No training example of: {', '.join(unseen)}")


def _keys(entries: Iterable[Entry]) -> set[str]:
    return {entry.text_key for entry in entries}
