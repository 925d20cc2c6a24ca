"""A worker's splits, each fetched and encoded once, and only when a work item needs it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import TypeVar, cast

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.shards import Row, document_from, labelled_from
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.word_parts import WordParts
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.data import Split
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.predictions import shares_of
from doctta_platform.training.datasets import Examples
from doctta_platform.windows.window import EncodedDocument

_Key = tuple[str, Split, WordOrder]

_ITEMS_AN_EXCHANGE = 32

T = TypeVar("T")


class WorkerData:
    """A group's workers divide that work, so all must first ask for a split at the same point."""

    def __init__(
        self,
        rows: Callable[[Split], Iterable[Row]],
        on_row: Callable[[], None] = lambda: None,
        context: DistributedContext | None = None,
    ) -> None:
        self._fetch, self._on_row, self._context = rows, on_row, context or DistributedContext()
        self._rows: dict[Split, Spool[Row]] = {}
        self._targets: dict[_Key, Spool[EncodedDocument]] = {}
        self._labelled: dict[_Key, Spool[tuple[LabelledDocument, EncodedDocument]]] = {}
        self._examples: dict[_Key, Examples] = {}

    def labelled(
        self, tagger: Tagger, split: Split, rule: WordOrder | None = None
    ) -> Spool[tuple[LabelledDocument, EncodedDocument]]:
        key = _key(tagger, split, rule)
        if key not in self._labelled:
            own = (
                (one.document.id, (one, tagger.processor.encode(one.document, rule)))
                for one in map(labelled_from, self._share_of(split))
            )
            self._labelled[key] = Spool(exchanged(own, self._context))
        return self._labelled[key]

    def documents(self, split: Split) -> Iterable[LabelledDocument]:
        return map(labelled_from, self._rows_of(split))

    def pile(self) -> Iterator[Document]:
        """The target's documents, in the order of `target` and like it without the blank ones."""
        documents = map(document_from, self._rows_of("target"))
        return (one for one in documents if one.written_words())

    def tag_shares(self, split: Split, cuts: tuple[str, ...] = ()) -> dict[str, float]:
        counts = Counter[str]()
        for one in self.documents(split):
            counts.update((WordParts.of(one.document, cuts).labelled_as(one) if cuts else one).tags)
        return shares_of(counts, sorted(counts))

    def target(self, tagger: Tagger, rule: WordOrder | None = None) -> Spool[EncodedDocument]:
        key = _key(tagger, "target", rule)
        if key not in self._targets:
            documents = map(document_from, self._share_of("target"))
            own = (tagger.processor.encode(one, rule) for one in documents)
            self._targets[key] = spool_documents(exchanged(own, self._context))
        return self._targets[key]

    def examples(self, tagger: Tagger, split: Split, rule: WordOrder | None = None) -> Examples:
        key = _key(tagger, split, rule)
        if key not in self._examples:
            encoded: Iterable[EncodedDocument]
            if split == "target":
                encoded = self.target(tagger, rule)
            else:
                labelled = map(labelled_from, self._share_of(split))
                own = (tagger.processor.encode_labelled(one, rule) for one in labelled)
                encoded = exchanged(own, self._context)
            self._examples[key] = Examples.of(encoded)
        return self._examples[key]

    def _share_of(self, split: Split) -> Iterator[Row]:
        return islice(self._rows_of(split), self._context.rank, None, self._context.size)

    def _rows_of(self, split: Split) -> Iterator[Row]:
        if split not in self._rows:
            self._rows[split] = Spool((row["id"], row) for row in self._fetch(split))
        for row in self._rows[split]:
            self._on_row()
            yield row


def exchanged(own: Iterable[T], context: DistributedContext) -> Iterator[T]:
    """All the workers' items, one of each in turn. Each worker must take them to the end."""
    remaining, nothing = iter(own), object()
    while any(parts := context.gather(list(islice(remaining, _ITEMS_AN_EXCHANGE)))):
        for item in chain.from_iterable(zip_longest(*parts, fillvalue=nothing)):
            if item is not nothing:
                yield cast(T, item)


def spool_documents(documents: Iterable[EncodedDocument]) -> Spool[EncodedDocument]:
    """Blank documents are left out: there is nothing in them to learn from or to tag."""
    return Spool((document.id, document) for document in documents if document.windows)


def _key(tagger: Tagger, split: Split, rule: WordOrder | None) -> _Key:
    return tagger.processor.key, split, rule or tagger.config.backbone.word_order
