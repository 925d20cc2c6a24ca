"""Runs methods on shifts, and freezes each model's counts in benchmarks/results/values/.

    python -m bed.values.run SHIFT[,SHIFT...] [METHOD...]

It trains only what the cache lacks.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple

from bed.values.models import Read, documents, matched, model
from bed.values.results import save
from bed.values.scores import fitted, split_of
from bed.values.shifts import SHIFTS
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.hardware import tune_process
from doctta_platform.tasks.fields.scoring import Truth, ValueScores
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.referee import expected_counts

METHODS = ("templates", "steady", "doctta", "true-labels")

Sides = list[list[Prediction]]
"""On the judged, the scored and the validation documents."""


def counts_on(
    shift: str, labelled: Sequence[LabelledDocument], found: Sequence[Prediction]
) -> list[dict[str, Counts]]:
    fields = fitted(SHIFTS[shift].source).config.fields
    return [Truth(a, fields).counts(b) for a, b in zip(labelled, found, strict=True)]


def frozen(shift: str, sides: Sides, referee: Mapping[str, Prediction] | None = None) -> dict:
    """`truth` is by the target's labels: only for grading a verdict, never for giving it."""
    own, (judged, scored, validation) = SHIFTS[shift], sides
    pile = {one.document.id: one.document for one in documents(shift, "pile")}
    fields, referee = fitted(own.source).config.single_fields, referee or matched(shift)
    every = counts_on(shift, documents(shift, "scored"), scored)
    truth = [{n: c for n, c in one.items() if n in (own.scored_fields or one)} for one in every]
    on_source = counts_on(shift, split_of(own.source, "validation"), validation)
    values = ValueScores.of(truth)
    return {
        "f1": round(values.f1, 2),
        "f1_of_all_fields": round(ValueScores.of(every).f1, 2),
        "documents_right": round(values.documents_right, 2),
        "fields": {name: round(one.f1, 1) for name, one in values.fields.items()},
        "validation": round(ValueScores.of(on_source).f1, 2),
        "truth": [astuple(sum(one.values(), Counts())) for one in truth],
        "checked": [{name: astuple(one[name]) for name in sorted(one)} for one in every[:10]],
        "expected": {
            one.id: astuple(expected_counts(pile[one.id], one, referee[one.id], fields))
            for one in judged
        },
    }


def as_released(read: Read) -> Sides:
    sides = read.judged, read.scored, read.validation
    return [[one.prediction() for one in side] for side in sides]


def spoilt(shift: str, new: Sides, source: Sides) -> Iterator[tuple[str, dict]]:
    """Candidates between and below the two, made by changing their answers."""
    fields = fitted(SHIFTS[shift].source).config.single_fields
    names = sorted(SHIFTS[shift].scored_fields or fields)
    before = {one.id: one for side in source for one in side}

    def changed(sides: Sides, change: Callable[[Prediction], list[tuple[Entity, float]]]) -> Sides:
        return [[Prediction.of(one.id, change(one), 0) for one in side] for side in sides]

    def found(one: Prediction, among: Sequence[str]) -> list[tuple[Entity, float]]:
        return [
            (e, p) for e, p in zip(one.entities, one.confidences, strict=True) if e.label in among
        ]

    def runners_up(one: Prediction, among: Sequence[str]) -> list[tuple[Entity, float]]:
        pairs = zip(one.alternatives, one.alternative_confidences, strict=True)
        return [(entity, sure) for entity, sure in pairs if entity.label in among]

    halves = names[::2], names[1::2]
    for half, rest in (halves, halves[::-1]):
        changes = {
            "learnt": lambda one: found(one, half) + found(before[one.id], rest),  # noqa: B023
            "lost": lambda one: found(one, rest),  # noqa: B023
            "runner-up": lambda one: found(one, rest) + runners_up(one, half),  # noqa: B023
        }
        for title, change in changes.items():
            yield f"{title}:{half[0]}", frozen(shift, changed(new, change))

    first, second = next(
        (a, b) for a in names for b in names if a < b and fields[a].type == fields[b].type
    )

    def swap(one: Prediction) -> list[tuple[Entity, float]]:
        other = {first: second, second: first}
        pairs = found(one, list(fields))
        return [(Entity(**asdict(e) | {"label": other.get(e.label, e.label)}), p) for e, p in pairs]

    yield "swapped", frozen(shift, changed(new, swap))
    # If the mistake is the matcher's, it agrees with its pupil, and the source does not show it.
    (referee,) = changed([list(matched(shift).values())], swap)
    sides = [*changed(new[:2], swap), new[2]]
    fooled = {one.id: one for one in referee}
    yield (
        "swapped-by-the-matcher",
        frozen(shift, sides, fooled) | {"source": frozen(shift, source, fooled)},
    )


def run(shift: str, methods: Sequence[str]) -> None:
    source = model(shift, "source")
    pile, labels = documents(shift, "pile"), matched(shift)
    on_pile = counts_on(shift, pile, [labels[one.document.id] for one in pile])
    wanted = SHIFTS[shift].scored_fields
    on_pile = [{n: c for n, c in one.items() if n in (wanted or one)} for one in on_pile]
    save(shift, "matcher", {"f1": round(ValueScores.of(on_pile).f1, 2)})
    save(shift, "source", frozen(shift, source.decoded()))
    save(shift, "source-as-released", frozen(shift, as_released(source)))
    for method in methods:
        read = model(shift, method)
        save(shift, method, frozen(shift, read.decoded()))
        if method == "steady":
            save(shift, "steady-as-released", frozen(shift, as_released(read)))
        for name, result in (
            spoilt(shift, read.decoded(), source.decoded()) if method == "templates" else ()
        ):
            save(shift, name, result)


if __name__ == "__main__":
    tune_process(threads=1)
    for one in sys.argv[1].split(","):
        run(one, sys.argv[2:] or METHODS)
