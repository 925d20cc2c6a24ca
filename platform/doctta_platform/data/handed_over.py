"""The labelled documents that a user hands to an adaptation, to learn from or to check by."""

from collections.abc import Iterable, Iterator, Sequence

from doctta_platform.data.labels import labelled_entries
from doctta_platform.data.leakage import also_in, shard_sets_learnt
from doctta_platform.data.split_writer import Part, SplitWriter, distinct, keys_of
from doctta_platform.data.view import spelt_like
from doctta_platform.documents.document import Document
from doctta_platform.errors import UserError, some_of
from doctta_platform.specs.data import Split
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.shard_sets import ShardSet

_ENOUGH_TO_GROUP = 300
"""Of the pile, to tell which corrections are of one template."""


def write_handed_over(
    writer: SplitWriter,
    versions: Sequence[ModelVersion],
    source: tuple[ShardSet, ShardSet],
    pile: Sequence[Dataset],
) -> tuple[dict[Split, ShardSet], str | None]:
    """Any reviewed and check split, and the dataset that the latter is from.

    No page that this job or any version of the model learns from may also check it.
    """
    tenant, data, written = writer.tenant, writer.data, dict[Split, ShardSet]()
    validation, learnt = source[1], [source[0], *shard_sets_learnt(tenant, versions)]

    def labelled(name: str, taken: Iterable[ShardSet]) -> Part:
        dataset = tenant.datasets.existing(name)
        return dataset, writer.apart(dataset, labelled_entries(dataset), also_in(taken, dataset))

    def write(split: Split, *parts: Part) -> None:
        written[split] = writer.write(split, *parts)
        documents = written[split].labelled_documents(images=False)
        if writer.view.task.takes_questions and not any(any(one.answers) for one in documents):
            raise UserError(
                f"{parts[0][0].name} has no answers to questions, so it can neither teach nor check"
                " a question model; add its documents with their answers, in SQuAD's form"
            )

    if data.reviewed:
        write("reviewed", labelled(data.reviewed, [validation]))
    check = data.check or _standing_check(writer, versions, [*learnt, *written.values()])
    if data.corrected:
        for name in data.corrected:
            if not any(entry.labels_key for entry in tenant.datasets.existing(name).entries):
                raise UserError(
                    f"{name} has no corrected document yet; correct some on the review page, or"
                    " add a CSV of their values with `data add --values`"
                )
        # Where a document was corrected twice, the latest dataset counts.
        every = (labelled(name, [validation]) for name in reversed(data.corrected))
        parts = distinct(_for_this_model(writer, part) for part in every)
        if not parts:
            raise UserError(
                f"no correction in {', '.join(data.corrected)} is of one of this model's fields,"
                f" which are {some_of(writer.view.labels)}"
            )
        writer.notes.append(f"Learning from the corrections in {', '.join(data.corrected)}")
        keys = set[str]()
        if check in (None, *data.corrected):
            keys, check = _checking(parts, learnt, pile), None
        write("reviewed", *distinct(parts, keys))
        repeated = (also_in([written["reviewed"]], dataset) for dataset, _ in parts)
        others = keys_of(entry for _, entries in parts for entry in entries) - keys
        if checks := distinct(parts, others.union(*repeated)):
            write("check", *checks)
            return written, checks[0][0].name
    if check:
        write("check", labelled(check, [*learnt, *written.values()]))
    return written, check


def _for_this_model(writer: SplitWriter, part: Part) -> Part:
    """Less the documents that were corrected for another, as in a dataset that several serve."""
    (dataset, entries), known = part, writer.view.labels
    unknown, foreign = set[str](), set[str]()
    for one in dataset.documents({entry.id for entry in entries}) if known else ():
        names = {*one.fields, *(entity.label for entity in one.entities)}
        unknown |= (strange := {name for name in names if spelt_like(name, known) not in known})
        if names and strange == names:
            foreign.add(one.document.id)
    if unknown:
        writer.notes.append(
            f"Not learnt from {dataset.name}, as the model has no such field:"
            f" {some_of(sorted(unknown))}"
        )
    return dataset, [entry for entry in entries if entry.id not in foreign]


def _checking(
    parts: Sequence[Part], learnt: Sequence[ShardSet], pile: Sequence[Dataset]
) -> set[str]:
    # SciPy takes a while to import, and most jobs have no corrections.
    from doctta_platform.templates.teaching import checking

    def documents(parts: Iterable[Part]) -> Iterator[tuple[str, Document]]:
        for dataset, entries in parts:
            keys = {entry.id: entry.text_key for entry in entries}
            yield from ((keys[one.document.id], one.document) for one in dataset.documents(keys))

    corrected = keys_of(entry for _, entries in parts for entry in entries)
    latest = distinct(((one, one.entries[-_ENOUGH_TO_GROUP:]) for one in pile), corrected)
    taught = set[str]().union(*(also_in(learnt, dataset) for dataset, _ in parts))
    return checking(documents(parts), taught, (one for _, one in documents(latest)))


def _standing_check(
    writer: SplitWriter, versions: Sequence[ModelVersion], learnt: Sequence[ShardSet]
) -> str | None:
    """What the model was last checked or calibrated on guards later jobs too, if it still can."""
    data, datasets = writer.data, writer.tenant.datasets
    # A shared model's settings name another tenant's datasets.
    made = [version.provenance.settings for version in versions if not version.pooled]
    names = [one["calibrated_on"] for one in made if "calibrated_on" in one]
    # Corrections that were only kept back to check go with the others, as at a rollback.
    names += [
        one["check"]
        for one in made
        if "check" in one and one["check"] not in one.get("corrected", ())
    ]
    if not names or "check" in data.model_fields_set or names[-1] in data.corrected:
        return None
    dataset = datasets.named(names[-1])
    usable = keys_of(one for one in dataset.entries if one.labels_key)
    usable -= also_in(learnt, dataset)
    takes_target = data.target and keys_of(datasets.named(data.target).entries) <= usable
    if not usable or takes_target:
        writer.notes.append(f"No check set: {dataset.name} has no documents left to check by")
        return None
    writer.notes.append(f"Checking on {dataset.name}, as for an earlier version")
    return dataset.name
