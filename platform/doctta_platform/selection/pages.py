"""Which pages a person should label: doubtful ones that are unlike each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from doctta_platform.documents.document import Document
from doctta_platform.tasks.predictions import Prediction


@dataclass(frozen=True)
class Doubt:
    document: str
    page: int
    """From 0."""
    amount: float
    vocabulary: frozenset[str]


def doubts_of(document: Document, clean: Prediction, disturbed: Prediction) -> Iterator[Doubt]:
    """One for each written page. An entity that only a disturbed reading finds may be missed."""
    words, amounts = defaultdict[int, set[str]](set), defaultdict[int, float](float)
    for word in document.written_words():
        words[document.word_pages[word]].add(document.words[word].lower())
    for entity, confidence in zip(clean.entities, clean.confidences, strict=True):
        amounts[document.word_pages[entity.words[0]]] += 1 - confidence
    changed = set(clean.entities) ^ set(disturbed.entities)
    changes = Counter(document.word_pages[entity.words[0]] for entity in changed)
    for page, vocabulary in sorted(words.items()):
        yield Doubt(document.id, page, amounts[page] + changes[page] / 2, frozenset(vocabulary))


def most_worth_checking(doubts: Sequence[Doubt], count: int) -> list[Doubt]:
    """Greedily. A page counts for less the more of its words a chosen one has."""
    novelty, chosen = dict.fromkeys(doubts, 1.0), list[Doubt]()
    while novelty and len(chosen) < count:
        best = max(novelty, key=lambda one: (one.amount * novelty[one] ** 2, novelty[one]))
        chosen.append(best)
        del novelty[best]
        for one in novelty:
            new = len(one.vocabulary - best.vocabulary) / len(one.vocabulary)
            novelty[one] = min(novelty[one], new)
    return chosen
