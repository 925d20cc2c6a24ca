"""Which documents share a template, and which of their words it printed.

Two neighbouring tokens are a *pair*. A template is the pairs that most of its documents have.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from doctta_platform.documents.field_tags.page import Page

Pairs = frozenset[int]

FEWEST_DOCUMENTS = 4
NO_TEMPLATE = -1
_PRINTED_SHARE = 0.5
_COMMON_SHARE = 0.2
"""Among documents of no template, a pair that this many have is taken for printed."""
_FEWEST_PAIRS = 6
_LEAST_LIKENESS = 0.35
"""The mean cosine between the documents of two groups that are one template."""
_LEAST_COVER = 0.55
"""Of a template's pairs, the share that a document needs to be one of its own."""
# These two keep the time for a document, and the memory, from growing with the pile.
_AT_ONCE = 1500
_MOST_TEMPLATES = 2000


@dataclass(frozen=True)
class Templates:
    printed: list[Pairs]
    """By template, the one with the most documents first."""
    common: Pairs
    """What stands in for that where a document has no template."""
    by_pair: dict[int, list[int]]

    @classmethod
    def learn(cls, pile: Iterable[Pairs]) -> "Templates":
        """Documents that fit no template so far wait, and are grouped a batch at a time."""
        found, waiting = cls([], frozenset(), {}), list[Pairs]()
        for pairs in pile:
            if found.of(pairs) == NO_TEMPLATE:
                waiting.append(pairs)
            if len(waiting) == _AT_ONCE:
                waiting = found._add_groups_of(waiting)[: _AT_ONCE // 2]
        left = found._add_groups_of(waiting)
        return cls(found.printed, _shared_by(left, _COMMON_SHARE), found.by_pair)

    def of(self, pairs: Pairs) -> int:
        held = Counter(number for pair in pairs for number in self.by_pair.get(pair, ()))
        fitting = (n for n, count in held.items() if count >= _LEAST_COVER * len(self.printed[n]))
        # Of two that fit, the one that explains more and misses less.
        return max(
            fitting, key=lambda n: (2 * held[n] - len(self.printed[n]), -n), default=NO_TEMPLATE
        )

    def printed_tokens(self, page: Page, template: int) -> NDArray[np.bool_]:
        known = self.common if template == NO_TEMPLATE else self.printed[template]
        printed = np.zeros(len(page.tokens), dtype=bool)
        for pair, tokens in _pairs(page):
            if pair in known:
                printed[tokens] = True
        return printed

    def _add_groups_of(self, documents: list[Pairs]) -> list[Pairs]:
        """Gives those that still have no template, the nearest to making one first."""
        groups = _groups(documents)
        for group in (one for one in groups if len(one) >= FEWEST_DOCUMENTS):
            printed = _shared_by(group, _PRINTED_SHARE)
            if len(printed) >= _FEWEST_PAIRS and len(self.printed) < _MOST_TEMPLATES:
                for pair in printed:
                    self.by_pair.setdefault(pair, []).append(len(self.printed))
                self.printed.append(printed)
        return [pairs for group in groups for pairs in group if self.of(pairs) == NO_TEMPLATE]


def pairs_of(page: Page) -> Pairs:
    return frozenset(pair for pair, _ in _pairs(page))


def _pairs(page: Page) -> Iterator[tuple[int, list[int]]]:
    """Each as a hash, with its tokens. A cell's start counts as a token, and marks do not.

    Every document of a table or a year has some numbers in common, so those are never printed.
    """
    tokens = page.tokens
    for cell in page.cells:
        words = [index for index in cell.tokens if tokens[index].key]
        for first, second in pairwise([None, *words]):
            own = [index for index in (first, second) if index is not None]
            if not all(tokens[index].is_number for index in own):
                yield crc32(" ".join(tokens[index].key for index in own).encode()), own


def _groups(documents: Sequence[Pairs]) -> list[list[Pairs]]:
    """The largest first, by average linkage on the pairs that are not one document's alone."""
    counts = Counter(pair for pairs in documents for pair in pairs)
    columns = {pair: n for n, pair in enumerate(sorted(p for p in counts if counts[p] > 1))}
    if len(documents) < FEWEST_DOCUMENTS or not columns:
        return [[pairs] for pairs in documents]
    rows = [[columns[pair] for pair in pairs if pair in columns] for pairs in documents]
    sizes = np.array(list(map(len, rows)))
    held = csr_array((np.ones(sizes.sum()), np.concatenate(rows), np.append(0, sizes.cumsum())))
    cosines = (held @ held.T).toarray() / np.sqrt(np.outer(sizes, sizes)).clip(min=1)
    tree = linkage(squareform((1 - cosines).clip(min=0), checks=False), "average")
    groups: dict[int, list[Pairs]] = {}
    for number, pairs in zip(
        fcluster(tree, 1 - _LEAST_LIKENESS, "distance"), documents, strict=True
    ):
        groups.setdefault(number, []).append(pairs)
    return sorted(groups.values(), key=len, reverse=True)


def _shared_by(documents: Sequence[Pairs], share: float) -> Pairs:
    counts = Counter(pair for pairs in documents for pair in pairs)
    least = max(share * len(documents), FEWEST_DOCUMENTS - 1)
    return frozenset(pair for pair, count in counts.items() if count >= least)
