"""Every metric, as counts that add up across documents and workers."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance.Levenshtein import normalized_distance

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import Entity, entities_in_order, entities_of, tags_in_order
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric
from doctta_platform.tasks.answers import answer_text

_ANLS_THRESHOLD = 0.5


@dataclass(frozen=True)
class Counts:
    correct: float = 0
    predicted: int = 0
    true: int = 0

    @classmethod
    def compare(cls, predicted: Collection[Hashable], true: Collection[Hashable]) -> "Counts":
        return cls(len(set(predicted) & set(true)), len(predicted), len(true))

    @classmethod
    def of_marks(cls, marks: Sequence[float]) -> "Counts":
        """Marks from 0 to 1, whose score is their mean."""
        return cls(sum(marks), len(marks), len(marks))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.correct + other.correct, self.predicted + other.predicted, self.true + other.true
        )

    @property
    def score(self) -> float:
        """Micro-averaged F1, from 0 to 100."""
        return 200 * self.correct / max(self.predicted + self.true, 1)

    @property
    def is_perfect(self) -> bool:
        return self.correct == self.predicted == self.true


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, counts: Counts) -> "LabelScore":
        shares = (100 * counts.correct / max(count, 1) for count in (counts.predicted, counts.true))
        return cls(next(shares), next(shares), counts.score, counts.true)


def similarity(answer: str, accepted: Sequence[str]) -> float:
    """One question's ANLS, as DocVQA's evaluation computes it."""
    given, *others = (" ".join(text.lower().split()) for text in (answer, *accepted))
    best = 1 - min((normalized_distance(given, other) for other in others), default=1.0)
    return best if best >= _ANLS_THRESHOLD else 0.0


def true_entities(labelled: LabelledDocument, rule: WordOrder) -> list[Entity]:
    """Where the order splits an entity, each piece counts as one, as BIO tags would have it."""
    if labelled.placed is not None:
        return list(labelled.placed)
    order = reading_order(labelled.document, rule)
    return entities_in_order(tags_in_order(entities_of(labelled.tags), order), order)


def entity_marks(
    labelled: LabelledDocument, found: Sequence[Entity], true: Collection[Entity]
) -> list[bool | None]:
    """None for an entity that stands where its field's value may, so that nobody can say."""

    def in_any_order(entity: Entity) -> Entity:
        return replace(entity, words=tuple(sorted(entity.words)))

    right = set(map(in_any_order, true))
    doubtful = {(one.label, word) for one in labelled.doubtful for word in one.words}
    return [
        in_any_order(one) in right
        or (None if any((one.label, word) in doubtful for word in one.words) else False)
        for one in found
    ]


def _entity_f1(labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder) -> Counts:
    true = true_entities(labelled, rule)
    marks = [mark for mark in entity_marks(labelled, found, true) if mark is not None]
    return Counts(sum(marks), len(marks), len(true))


def _exact_match(labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder) -> Counts:
    """The share of true values that were extracted to the letter. Spaces do not count."""
    texts = {entity.label: labelled.document.text_of_entity(entity) for entity in found}
    pairs = ((texts.get(key, ""), value) for key, value in labelled.fields.items())
    return Counts.of_marks(["".join(ours.split()) == "".join(true.split()) for ours, true in pairs])


def _anls(labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder) -> Counts:
    document = labelled.document
    answers = {entity.label: answer_text(document, entity.words) for entity in found}
    pairs = zip(document.questions, labelled.answers, strict=True)
    return Counts.of_marks([similarity(answers.get(q.id, ""), true) for q, true in pairs if true])


def _span_f1(labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder) -> Counts:
    """Type and characters must both match, as in anaforatools."""
    if labelled.spans is None:
        return Counts()
    spans = set(map(labelled.document.span_of, found))
    return Counts.compare(spans, set(labelled.spans))


METRICS: dict[Metric, Callable[[LabelledDocument, Sequence[Entity], WordOrder], Counts]] = {
    "entity_f1": _entity_f1,
    "exact_match": _exact_match,
    "anls": _anls,
    "span_f1": _span_f1,
}
