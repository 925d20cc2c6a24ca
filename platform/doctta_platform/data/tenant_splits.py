"""A tenant's own datasets, and any model to start from, as a job's splits."""

import math
from collections.abc import Sequence

from doctta_platform.data.handed_over import write_handed_over
from doctta_platform.data.labels import fields_of, labelled_entries, labels_of, task_of
from doctta_platform.data.leakage import also_in, shard_sets_learnt, text_keys
from doctta_platform.data.past_adaptation import PastAdaptation
from doctta_platform.data.split_writer import SplitWriter, distinct, keys_of
from doctta_platform.data.splits import Splits, Start
from doctta_platform.data.view import View
from doctta_platform.errors import UserError
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.datasets import Dataset, Entry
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
    names = (data.source, data.validation)
    source, checked = (tenant.datasets.existing(name) if name else None for name in names)
    pile = list(map(tenant.datasets.existing, _pile_of(spec, data, tenant)))
    task = task_of(data, start, source)
    labels = [] if task.takes_questions else labels_of(start, source)
    fields = {} if task.takes_questions else fields_of(spec, start, source, labels)
    writer = SplitWriter(data, tenant, View(task, fields, labels, data.questions, images), [])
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
        taught = writer.apart(source, labelled_entries(source), keys_of(held_out), bool(checked))
        train = writer.write("train", (source, taught))
        validation = writer.write("validation", (checked or source, held_out))
    else:
        assert start is not None
        train = writer.inherit("train", start)
        if checked:
            learnt = also_in([train, *shard_sets_learnt(tenant, versions, ["reviewed"])], checked)
            held_out = writer.apart(checked, labelled_entries(checked), learnt)
            validation = writer.write("validation", (checked, held_out))
        else:
            validation = writer.inherit("validation", start)
    if source and not task.takes_questions:
        writer.describe_labels(train, labels)
    seen = text_keys(train) | text_keys(validation)
    handed_over, check = write_handed_over(writer, versions, (train, validation), pile)
    adapted_to = _write_target(writer, pile, seen.union(*map(text_keys, handed_over.values())))
    if (
        pile
        and task.takes_questions
        and not any(one.document.questions for one in adapted_to.labelled_documents(False))
    ):
        raise UserError(
            f"{pile[0].name} has no questions to adapt on; ask some with --question TEXT"
        )

    if pile and (lost := _corrections_left_out(spec, data, tenant)):
        writer.notes.append(
            f"The serving version learnt the corrections in {', '.join(lost)}. This job does not,"
            " so it may undo them"
        )

    others = (
        tenant.datasets.existing(name) for name in (check, data.reviewed, *data.corrected) if name
    )
    used = [one for one in (source, checked, *pile, *others) if one]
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
        pictures=pile[0].name if pile else None,
        pile=tuple(one.name for one in pile),
        handed_over=handed_over,
        check_name=check,
    )


def _pile_of(spec: JobSpec, data: OwnData, tenant: Tenant) -> list[str]:
    if not data.joining:
        return [data.target] if data.target else []
    past = PastAdaptation.of(tenant, tenant.models.named(spec.name))
    return list(dict.fromkeys([*past.pile, *data.joining]))


def _corrections_left_out(spec: JobSpec, data: OwnData, tenant: Tenant) -> list[str]:
    """As with `--reviewed`, or a method that learns from no labels."""
    past = PastAdaptation.of(tenant, tenant.models.named(spec.name))
    return [name for name in past.corrected if name not in (*data.corrected, data.reviewed)]


def _write_target(writer: SplitWriter, pile: Sequence[Dataset], taken: set[str]) -> ShardSet:
    whole = [(dataset, dataset.entries) for dataset in pile]
    if not (writer.data.corrected or writer.data.joining):
        return writer.write("target", *((one, writer.apart(one, own, taken)) for one, own in whole))
    parts = distinct(whole, taken)
    if any(entry.words for _, entries in parts for entry in entries):
        return writer.write("target", *parts)
    if not writer.data.corrected:
        raise UserError(f"every document of {pile[0].name} is blank, or is in the job's other data")
    # With nothing else to adapt to, the corrected documents are their own pile.
    return writer.write("target", *distinct(whole), labels=False)


def set_apart(entries: Sequence[Entry], share: float, learnt: set[str]) -> list[Entry]:
    """By a hash of their text, so that a document keeps its side as the dataset grows.

    What the model to start from has `learnt` is used only if there is nothing else.
    """
    keys = sorted(keys_of(entries))
    if len(keys) < 2:
        raise UserError("training takes at least two different labelled documents: one validates")
    fresh = [key for key in keys if key not in learnt] or keys
    by_hash = sum(int(key, 16) < share * 16 ** len(key) for key in fresh)
    count = max(by_hash, min(math.ceil(share * len(fresh)), _ENOUGH_TO_VALIDATE))
    chosen = set(fresh[: min(count, len(keys) // 2 if share <= 0.5 else len(keys) - 1)])
    return [entry for entry in entries if entry.text_key in chosen]
