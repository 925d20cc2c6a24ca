"""Which pages a person should label: those that stand for the most doubt among all of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Document
from doctta_platform.tasks.predictions import Prediction


@dataclass(frozen=True)
class Doubt:
    document: str
    page: int
    """From 0."""
    amount: float
    vocabulary: frozenset[str]


def doubts_of(document: Document, clean: Prediction, augmented: Prediction) -> Iterator[Doubt]:
    """One for each written page. An entity that only an augmented reading finds may be missed."""
    words, amounts = defaultdict[int, set[str]](set), defaultdict[int, float](float)
    for word in document.written_words():
        words[document.word_pages[word]].add(document.words[word].lower())
    for entity, confidence in zip(clean.entities, clean.confidences, strict=True):
        amounts[document.word_pages[entity.words[0]]] += 1 - confidence
    changed = set(clean.entities) ^ set(augmented.entities)
    changes = Counter(document.word_pages[entity.words[0]] for entity in changed)
    for page, vocabulary in sorted(words.items()):
        yield Doubt(document.id, page, amounts[page] + changes[page] / 2, frozenset(vocabulary))


def most_worth_checking(
    doubts: Sequence[Doubt], count: int, checked: Sequence[Doubt] = ()
) -> list[Doubt]:
    """Greedily. A checked page settles each page's doubt as far as the two are alike.

    The most doubtful pages alone are often one of a kind, and teach little about the rest.
    """
    alike, to_checked = np.split(_likeness([*doubts, *checked])[:, : len(doubts)], [len(doubts)])
    amounts = np.array([one.amount for one in doubts], np.float32)
    settled, chosen = to_checked.max(axis=0, initial=0), list[int]()
    for _ in range(min(count, len(doubts))):
        worth = np.maximum(alike - settled, 0) @ amounts
        # A page without doubt, such as one that has its labels, comes last.
        worth[amounts == 0] = -1
        worth[chosen] = -2
        chosen.append(int(worth.argmax()))
        settled = np.maximum(settled, alike[chosen[-1]])
    return [doubts[number] for number in chosen]


def _likeness(doubts: Sequence[Doubt]) -> NDArray[np.float32]:
    """The cosine of each two pages' vocabularies, with words weighted by their rarity.

    A word of only one page is left out: it is a value, and says nothing of the template.
    """
    pages_of = defaultdict[str, list[int]](list)
    for number, one in enumerate(doubts):
        for word in one.vocabulary:
            pages_of[word].append(number)
    products = np.zeros((len(doubts), len(doubts)), np.float32)
    for _, pages in sorted(pages_of.items()):
        if len(pages) > 1:
            products[np.ix_(pages, pages)] += np.log(len(doubts) / len(pages)) ** 2
    np.fill_diagonal(products, products.diagonal() + 1)
    lengths = np.sqrt(products.diagonal())
    return np.asarray(products / np.outer(lengths, lengths))
