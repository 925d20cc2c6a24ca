"""Which labelled pages a model has been taught, so that none of them also judges it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from doctta_platform.documents.document import Document
from doctta_platform.documents.identity import page_keys, text_key
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import ModelVersion
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant


def text_keys(shard_set: ShardSet) -> set[str]:
    return set(map(text_key, _written(shard_set)))


def pages_learnt(tenant: Tenant, version: ModelVersion) -> set[str]:
    """The text keys of the documents whose labels it was taught."""
    return set().union(*map(text_keys, shard_sets_learnt(tenant, [version])))


def shard_sets_learnt(
    tenant: Tenant,
    versions: Iterable[ModelVersion],
    splits: Sequence[Literal["train", "reviewed"]] = ("train", "reviewed"),
) -> list[ShardSet]:
    found = (tenant.data_of(version, split) for version in versions for split in splits)
    return list({shard_set.fingerprint: shard_set for shard_set in found if shard_set}.values())


def also_in(shard_sets: Iterable[ShardSet], dataset: Dataset) -> set[str]:
    """The text keys of the collection's documents that one of the datasets has.

    A reviewed page comes back as a document, so either may be one page of the other. Two long
    documents that only share a page, such as their terms, are not the same.
    """
    whole, pages = set[str](), set[str]()
    for document in (one for shard_set in shard_sets for one in _written(shard_set)):
        whole.add(text_key(document))
        pages.update(page_keys(document).values())
    found = {entry.text_key for entry in dataset.entries} & (whole | pages)
    long = {entry.id for entry in dataset.entries if entry.pages > 1}
    for one in dataset.documents(long, False) if long else ():
        if not whole.isdisjoint(page_keys(one.document).values()):
            found.add(text_key(one.document))
    return found


def _written(shard_set: ShardSet) -> Iterator[Document]:
    documents = (one.document for one in shard_set.labelled_documents(images=False))
    return (document for document in documents if document.written_words())
