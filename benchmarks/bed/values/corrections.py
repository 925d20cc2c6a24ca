"""What a few corrected documents gain, beside plain fine-tuning on as many.

    python -m bed.values.corrections SHIFT[,SHIFT...] COUNT[,COUNT...] [learn] [fine-tune]

With no arguments it prints the table of benchmarks/results/corrections.json. It uses the parts of
a `learn` job, on cached scores of the source model.
"""

import json
import sys
from collections import defaultdict
from dataclasses import astuple
from functools import cache
from itertools import chain, zip_longest
from random import Random

from bed.values.models import copy_of_source, documents, field_work, train
from bed.values.results import RESULTS, load
from bed.values.run import counts_on
from bed.values.scores import cached, fitted, read, source_scores, split_of, validation_scores
from bed.values.shifts import SHIFTS
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.hardware import tune_process
from doctta_platform.inference.forward import decode_scores
from doctta_platform.methods.registry import make_method
from doctta_platform.models.tagger import Tagger
from doctta_platform.pipelines.defaults import template_epochs
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import compare
from doctta_platform.specs.methods import TemplatesSettings
from doctta_platform.store.runs import ValueMarks
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.intervals import paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.grouping import Templates, pairs_of
from doctta_platform.templates.labels import as_labels, reconciled
from doctta_platform.templates.referee import expected_counts, held_out, judged
from doctta_platform.templates.teaching import checking

FILE = RESULTS.parent / "corrections.json"
_MOST_CORRECTED, _FINE_TUNING_VISITS, _MOST_EPOCHS = 10, 100, 20

Found = dict[str, Prediction]


@cache
def in_turn(shift: str) -> list[LabelledDocument]:
    """The order in which the pile is corrected: each template in turn, and at random within it."""
    pile = Random(0).sample(documents(shift, "pile"), len(documents(shift, "pile")))
    templates, groups = (
        Templates.learn(pairs_of(Page(one.document)) for one in pile),
        defaultdict(list),
    )
    for one in pile:
        groups[templates.of(pairs_of(Page(one.document)))].append(one)
    largest = sorted(groups.values(), key=len, reverse=True)
    return [one for one in chain.from_iterable(zip_longest(*largest)) if one]


def corrected(shift: str, count: int) -> list[LabelledDocument]:
    """As `data add` places a CSV of their values."""
    placer = Placer(fitted(SHIFTS[shift].source).config.fields, in_turn(shift)[:count])
    return [placer.place(one)[0] for one in in_turn(shift)[:count]]


def predictions(tagger: Tagger, labelled: list[LabelledDocument]) -> Found:
    return {one.id: decode_scores(one, tagger.config) for one in read(tagger, labelled)}


def sides(shift: str, count: int) -> tuple[list, list, list]:
    """Those that teach, those that check, and the pile that is left."""
    given, pile = corrected(shift, count), in_turn(shift)[count:]
    keyed = ((one.document.id, one.document) for one in given)
    checks = checking(keyed, (), (one.document for one in pile))
    taught = [one for one in given if one.document.id not in checks]
    checked = [one for one in given if one.document.id in checks]
    return taught, checked, sorted(pile, key=lambda one: one.document.id)


def matched(shift: str, count: int) -> tuple[Found, list[LabelledDocument]]:
    """The pile's values, and the corrected documents as they are taught."""
    source, (taught, _, pile) = SHIFTS[shift].source, sides(shift, count)
    scores = {one.id: one for one in source_scores(source, SHIFTS[shift].pile())}
    work, own = field_work(shift, pile, taught), [scores[one.document.id] for one in pile]
    found, fields = (
        work.match(fitted(source), own, bool(taught)),
        fitted(source).config.single_fields,
    )
    guessed = {one.id: one for one in found.reviewed}
    taught = [reconciled(one, guessed[one.document.id], fields) for one in taught]
    return {one.id: one for one in found.pile}, taught


def learnt(shift: str, count: int) -> tuple[Found, Found]:
    """The matcher's values on the pile, and the model's on all that scores or judges it."""

    def run() -> tuple[Found, Found]:
        (_, checked, pile), (labels, taught) = sides(shift, count), matched(shift, count)
        settings = TemplatesSettings(epochs=template_epochs(len(pile)))
        judges, work = held_out(labels), field_work(shift, pile, taught)
        pseudo = [
            as_labels(one.document, labels[one.document.id], settings.least_confidence)
            for one in pile
            if one.document.id not in judges
        ]
        tagger = copy_of_source(shift)
        tagger = tagger.reading_like(tagger.config.able_to_learn([*taught, *pseudo]))
        train(make_method(tagger, settings), work.training_set(tagger, pseudo, settings, taught))
        tagger = work.with_decoder(tagger, [*taught, *pseudo])
        if not count:
            # It is the rival of all the others.
            taught = in_turn(shift)[:_MOST_CORRECTED]
            judges = judged(labels)[: len(judges) + _MOST_CORRECTED]
        wanted = {*judges, *(one.document.id for one in (*taught, *checked))}
        judging = [one for one in in_turn(shift) if one.document.id in wanted]
        validation = split_of(SHIFTS[shift].source, "validation")
        return labels, predictions(tagger, [*judging, *validation, *documents(shift, "scored")])

    return cached(f"runs/{shift}/learnt-{count}", run)


def fine_tuned(shift: str, count: int) -> Found:
    """The source model, trained on all the corrected documents alone, with the same settings."""

    def run() -> Found:
        tagger, given = copy_of_source(shift), corrected(shift, count)
        epochs = min(_FINE_TUNING_VISITS // count, _MOST_EPOCHS)
        settings, work = TemplatesSettings(epochs=epochs, replay_share=0), field_work(shift, [])
        tagger = tagger.reading_like(tagger.config.able_to_learn(given))
        train(make_method(tagger, settings), work.training_set(tagger, given, settings))
        return predictions(work.with_decoder(tagger, given), documents(shift, "scored"))

    return cached(f"runs/{shift}/fine-tuned-{count}", run)


def marks(shift: str, labelled: list[LabelledDocument], found: Found) -> list[dict[str, Counts]]:
    return counts_on(shift, labelled, [found[one.document.id] for one in labelled])


def objections(shift: str, count: int) -> list[str]:
    """The verdict's, against the source model and against the model that had no corrections."""
    source, (taught, checked, pile) = SHIFTS[shift].source, sides(shift, count)
    (labels, new), config = learnt(shift, count), fitted(source).config
    scores = [*source_scores(source, SHIFTS[shift].pile()), *validation_scores(source)]
    judges = [one.document for one in pile if one.document.id in held_out(labels)]

    def candidate(found: Found) -> Candidate:
        values = ValueMarks(
            ValueScores.of(marks(shift, split_of(source, "validation"), found)),
            {
                one.id: expected_counts(one, found[one.id], labels[one.id], config.matched_fields)
                for one in judges
            },
            reviewed=marks(shift, taught, found),
        )
        return Candidate({}, {}, None, marks(shift, checked, found), values)

    rivals = [{one.id: decode_scores(one, config) for one in scores}, learnt(shift, 0)[1]]
    return [
        compare(candidate(new), candidate(one)).objection() for one in rivals[: 1 + bool(count)]
    ]


def scored(shift: str, found: Found, side: list[LabelledDocument] | None = None) -> dict:
    wanted = SHIFTS[shift].scored_fields
    every = marks(shift, side or documents(shift, "scored"), found)
    truth = [{name: one[name] for name in one if name in (wanted or one)} for one in every]
    values = ValueScores.of(truth)
    return {
        "f1": round(values.f1, 2),
        "documents_right": round(values.documents_right, 2),
        "fields": {name: round(one.f1, 1) for name, one in values.fields.items()},
        "truth": [astuple(sum(one.values(), Counts())) for one in truth],
    }


def run(shift: str, count: int, method: str) -> None:
    if method == "learn":
        (labels, found), (taught, _, pile) = learnt(shift, count), sides(shift, count)
        result = scored(shift, found) | {
            "taught": len(taught),
            "matcher": scored(shift, labels, pile)["f1"],
            "objections": objections(shift, count),
        }
    else:
        result = scored(shift, fine_tuned(shift, count))
    results = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    results[f"{shift} {method} {count}"] = result
    lines = (f"{json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(shift, method, count, result | {"truth": "..."}, flush=True)


def show() -> None:
    results = json.loads(FILE.read_bytes())
    for key, one in results.items():
        shift = key.split()[0]
        before, after = (
            [Counts(*row) for row in own["truth"]] for own in (results[f"{shift} learn 0"], one)
        )
        refusal = "; ".join(filter(None, one.get("objections", ())))
        ceiling = load(shift)["true-labels"]["f1"]
        print(f"{key}: {one['f1']:.1f} of {ceiling:.1f}, {paired_gain(before, after)}. {refusal}")


if __name__ == "__main__":
    tune_process(threads=1)
    if not sys.argv[1:]:
        show()
        sys.exit()
    for name in sys.argv[1].split(","):
        for way in sys.argv[3:] or ("learn", "fine-tune"):
            for number in map(int, sys.argv[2].split(",")):
                if number or way == "learn":
                    run(name, number, way)
