"""Where else a dataset's documents are: in other datasets, in jobs' splits, and in weights."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

from doctta_platform.documents.document import Document
from doctta_platform.documents.identity import page_keys, text_key
from doctta_platform.documents.text import text_document
from doctta_platform.errors import DamagedError
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.erasures import Copies
from doctta_platform.store.files import those_readable
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.shard_sets import ShardSet, ids_in, is_for_splits, manifest_of
from doctta_platform.store.tenant import Tenant

_NO_TEXT = text_key(text_document("", ""))
_STARTED_FROM = re.compile(r"(\S+) version (\d+)")


@dataclass(frozen=True)
class Learner:
    """A version that learnt from an erased document, or was made from one that did."""

    model: str
    version: int
    serving: bool
    shared_as: str | None


def twins_of(
    tenant: Tenant, dataset: Dataset, entries: Sequence[Entry], damaged: list[str]
) -> dict[str, list[Entry]]:
    """By dataset, the other documents with the text of one of these, or of one of its pages."""
    keys, own = {entry.text_key for entry in entries}, {entry.id for entry in entries}
    with suppress(DamagedError):
        for one in dataset.documents({entry.id for entry in entries if entry.pages > 1}):
            keys.update(page_keys(one.document).values())
    keys.discard(_NO_TEXT)
    twins = defaultdict[str, list[Entry]](list)

    def look_in(name: str) -> None:
        for entry in (dataset if name == dataset.name else tenant.datasets.named(name)).entries:
            if entry.text_key in keys and not (name == dataset.name and entry.id in own):
                twins[name].append(entry)

    those_readable(tenant.datasets.names() if keys else (), look_in, damaged)
    return dict(twins)


def copies_of(tenant: Tenant, ids: Set[str], leaving: Mapping[str, Container[str]]) -> Copies:
    """The splits' rows of these names, but for those of a document that a dataset still has.

    `leaving` are the ids, by dataset, that count as gone already.
    """
    names, copies = tenant.datasets.names(), {}
    datasets = those_readable(names, tenant.datasets.named, [])
    parts = {
        f"{one.name}/{entry.part}"
        for one in datasets
        for entry in (one.entries if is_for_splits(one.name) else ())
    }
    for folder in tenant.shard_sets.splits() if ids else ():
        if (split := f"{folder.parent.name}/{folder.name}") in parts:
            continue
        rows, is_whole = ids_in(folder)
        origins = {row: own for row in rows if not ids.isdisjoint(own := _origins_of(row, names))}
        # A file that cannot be read might have had any of them.
        unseen = set[str]() if is_whole else {*ids} - rows
        held = _held(datasets, unseen.union(*origins.values()), leaving)
        found = origins.keys() | (unseen - held.keys())
        if held and (shards := ShardSet.salvaged(folder)):
            for one in (one.document for one in shards.labelled_documents(images=False)):
                keys = {key for origin in origins.get(one.id, ()) for key in held.get(origin, ())}
                found -= {one.id} if keys and _is_one_of(one, keys) else set()
        if found:
            copies[split] = sorted(found)
    return copies


def _origins_of(row: str, datasets: Container[str]) -> set[str]:
    """The ids that it may have in its dataset, as a split of several makes `scan~april` of one."""
    stem, mark, suffix = row.rpartition("~")
    origins = {row}
    if mark and (suffix in datasets or not suffix.isdecimal()):
        origins.add(stem)
        while stem.endswith(mark + suffix):
            origins.add(stem := stem.removesuffix(mark + suffix))
    return origins


def _held(
    datasets: Sequence[Dataset], ids: Set[str], leaving: Mapping[str, Container[str]]
) -> dict[str, set[str]]:
    """The text keys of the documents that have these ids, and stay."""
    held: dict[str, set[str]] = {}
    for dataset in datasets if ids else ():
        with suppress(DamagedError):
            for entry in dataset.find("id", ids).values():
                if entry.id not in leaving.get(dataset.name, ()):
                    held.setdefault(entry.id, set()).add(entry.text_key)
    return held


def learners_of(tenant: Tenant, splits: Iterable[str]) -> list[Learner]:
    """Of these splits. One that only validated or checked a version taught it nothing."""
    fingerprints = set[str]()
    for split in splits:
        fingerprints.add(split.rpartition("/")[2])
        manifest = manifest_of(tenant.shard_sets.folder / split)
        if manifest and split.startswith("own-target/"):
            fingerprints.add(manifest.summary.content_fingerprint[:16])
    models = tenant.models.own() if fingerprints else []
    versions = {(one.name, own.version): own for one in models for own in one.readable_versions([])}
    learnt = set[tuple[str, int]]()
    while more := {
        (name, number)
        for name, number in versions.keys() - learnt
        if _has_learnt(name, versions[name, number], fingerprints, learnt)
    }:
        learnt |= more
    offers = (one.share for one in tenant.models.shares.all() if one.share.tenant == tenant.name)
    shared = {(one.model, one.version): one.name for one in offers}
    serving = set[tuple[str, int | None]]()
    for model in models:
        with suppress(DamagedError):
            serving.add((model.name, model.serving()))
    return [Learner(*one, one in serving, shared.get(one)) for one in sorted(learnt)]


def _has_learnt(
    model: str, version: ModelVersion, fingerprints: Set[str], learnt: Set[tuple[str, int]]
) -> bool:
    made = version.provenance
    start = _STARTED_FROM.fullmatch(str(made.settings.get("from")))
    return (
        any(made.data.get(split) in fingerprints for split in ("train", "reviewed", "target"))
        or (model, made.parent) in learnt
        or bool(start and (start[1], int(start[2])) in learnt)
    )


def _is_one_of(document: Document, text_keys: Set[str]) -> bool:
    """A job may have split plain text into other words than the dataset has."""
    ways = [document, *([text_document("", document.text)] if document.text else [])]
    return any(text_key(one) in text_keys for one in ways)
