"""Fits `CORRECTED` in templates/weights.py on the development shifts, and keeps the others.

    python -m bed.values.correction_weights [--check]

`--check` writes nothing: it scores the matcher on each data set by weights fitted on the others.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from random import Random

from bed.values.scores import cached, fitted, source_scores
from bed.values.shifts import DEVELOPMENT
from bed.values.weights import DATA_SET, choice, examined, fit, save
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.tasks.fields.decoder import as_decoded
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.templates import weights
from doctta_platform.templates.corrections import LIKENESSES, MOST_LIKE, WHERE_RIGHT, Corrections
from doctta_platform.templates.evidence import TAGGERS_CHOICE, Examiner
from doctta_platform.templates.grouping import Templates, pairs_of
from doctta_platform.templates.matching import Matching, corrections_of
from doctta_platform.templates.shortlists import Shortlist

SHIFTS = ("dev-amendment", "dev-portrait", "dev-sinclair", "dev-shops")
COUNTS, DRAWS, CORRECTED, FITTED_ON = (1, 3), 4, 12, 8


@cache
def lessons(name: str) -> dict[int, Corrections]:
    """Those of each of a few documents of the pile, by its number."""

    def work() -> dict[int, Corrections]:
        shift, tagger = DEVELOPMENT[name], fitted(DEVELOPMENT[name].source)
        config, pile = tagger.config, [one.labelled() for one in shift.pile()]
        fields = as_decoded(config.fields, config.decoder)
        examiner = Examiner(fields, config.profiles, config.decoder, tagger.word_vectors())
        templates = Templates.learn(pairs_of(Page(one.document)) for one in pile)
        scores, found = source_scores(shift.source, shift.pile()), {}
        for number in Random(0).sample(range(len(pile)), min(CORRECTED, len(pile))):
            placed, _ = Placer(fields, [pile[number]]).place(pile[number])
            found[number] = corrections_of([(placed, scores[number])], templates, examiner)
        return found

    return cached(f"matcher/{name}-lessons", work)


def draws(name: str, count: int) -> Iterator[tuple[Corrections, list[tuple]]]:
    """Some documents' corrections, and the other documents."""
    for seed in range(DRAWS):
        numbers, joined = Random(seed).sample(sorted(lessons(name)), count), Corrections()
        for number in numbers:
            for key, own in lessons(name)[number].lessons.items():
                joined.lessons[key] += own
        yield joined, [one for n, one in enumerate(examined(name)) if n not in numbers]


def renamed(name: str, corrections: Corrections) -> tuple[Corrections, dict[str, str]]:
    """As if each field meant the next of its type, so that the matcher is wrong all through."""
    config = fitted(DEVELOPMENT[name].source).config
    fields, means = as_decoded(config.fields, config.decoder), {}
    for kind in ("text", "date", "amount"):
        own = sorted(one for one in fields if fields[one].type == kind)
        means |= dict(zip(own, own[1:] + own[:1], strict=True)) if len(own) > 1 else {}
    changed = Corrections()
    for template, field in ((t, f) for t, _ in corrections.lessons for f in means):
        taken = corrections.lessons.get((template, means[field]), [])
        changed.lessons[template, field] = [replace(one, was_right=False) for one in taken]
    return changed, means


@cache
def choices_of(name: str) -> tuple[list, list[str]]:
    found, names, random = [], [], Random(0)
    cases = [(one, {}, rest) for count in COUNTS for one, rest in draws(name, count)]
    cases += [(*renamed(name, one), rest) for one, _, rest in cases[::2]]
    for corrections, means, others in cases:
        for page, template, evidence, truth, right in random.sample(others, FITTED_ON):
            applied = corrections.applied(page, template, evidence)
            for field in (one for one in right if corrections.lessons.get((template, one))):
                if (meant := means.get(field, field)) not in right:
                    continue
                signs = {k: v for k, v in applied.signs[field].items() if k != TAGGERS_CHOICE}
                values, names = evidence.seen.values[evidence.rows[field]], list(signs)
                found.append(choice(signs, values, right[meant], not truth.values[meant]))
    return found, names


def fit_on(shifts: list[str]) -> None:
    choices = defaultdict(list)
    for name in shifts:
        choices[DATA_SET[DEVELOPMENT[name].source]] += choices_of(name)[0]
    positive = [name + way for name in (*LIKENESSES, MOST_LIKE) for way in ("", WHERE_RIGHT)]
    weights.CORRECTED = fit(choices, choices_of(shifts[0])[1], positive)


def matcher_f1(name: str, corrections: Corrections, others: list[tuple]) -> float:
    every, wanted = weights.ALONE | weights.CORRECTED, DEVELOPMENT[name].scored_fields
    lists = [Shortlist.of(*one[:2], corrections.applied(*one[:3]), every) for one in others]
    pairs = zip(others, Matching.of(lists).predictions(), strict=True)
    counts = (truth.counts(found) for (*_, truth, _), found in pairs)
    return ValueScores.of(
        {f: c for f, c in one.items() if f in (wanted or one)} for one in counts
    ).f1


def check() -> None:
    for name in SHIFTS:
        own = DATA_SET[DEVELOPMENT[name].source]
        fit_on([one for one in SHIFTS if DATA_SET[DEVELOPMENT[one].source] != own])
        print(f"{name}: {matcher_f1(name, Corrections(), examined(name)):.1f}", end="")
        for count in COUNTS:
            scores = (f"{matcher_f1(name, *one):.1f}" for one in draws(name, count))
            print(f"; with {count}: {', '.join(scores)}", end="")
        print(flush=True)


if __name__ == "__main__":
    if "--check" in sys.argv:
        check()
    else:
        fit_on(list(SHIFTS))
        save()
