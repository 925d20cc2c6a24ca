"""Fits the matcher's weights on the development shifts, and writes templates/weights.py.

    python -m bed.values.weights [--check]

`--check` writes nothing: it scores each data set by weights fitted on the other three.
"""

import sys
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from bed.values.scores import cached, fitted, source_scores
from bed.values.shifts import DEVELOPMENT
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.tasks.fields.decoder import as_decoded
from doctta_platform.tasks.fields.scoring import Truth, ValueScores, plain_text
from doctta_platform.templates import weights
from doctta_platform.templates.evidence import Evidence, Examiner
from doctta_platform.templates.grouping import Templates, pairs_of
from doctta_platform.templates.matching import Matching, sheet_of
from doctta_platform.templates.shortlists import Shortlist
from doctta_platform.templates.votes import Votes

DATA_SET = {
    "short-form": "registration",
    "contract": "adbuy",
    "stations": "adbuy",
    "invoice": "invoices",
    "receipts": "receipts",
}
_DECAY = 0.002


@dataclass(frozen=True)
class Choice:
    """One field of one document."""

    signs: np.ndarray  # [candidates + 1, signs]
    right: np.ndarray  # [candidates + 1]


@cache
def examined(name: str) -> list[tuple]:
    """For each document of the pile: its sheet, template, evidence, truth and right candidates."""

    def work() -> list[tuple]:
        shift = DEVELOPMENT[name]
        config, pile = fitted(shift.source).config, [one.labelled() for one in shift.pile()]
        fields, words = (
            as_decoded(config.fields, config.decoder),
            fitted(shift.source).word_vectors(),
        )
        examiner = Examiner(fields, config.profiles, config.decoder, words)
        templates, found = Templates.learn(pairs_of(Page(one.document)) for one in pile), []
        for labelled, scores in zip(pile, source_scores(shift.source, shift.pile()), strict=True):
            sheet, template = sheet_of(labelled.document, templates, examiner.locale)
            evidence, truth = examiner.examine(sheet, scores), Truth(labelled, fields)
            right = {
                field: _right_values(truth, field, evidence)
                for field in evidence.rows
                if field in truth.values
            }
            evidence = replace(evidence, seen=replace(evidence.seen, looks=None))
            found.append((sheet.page, template, evidence, (labelled, fields), right))
        return found

    return [(*one[:3], Truth(*one[3]), one[4]) for one in cached(f"matcher/{name}", work)]


def _right_values(truth: Truth, field: str, evidence: Evidence) -> set[int]:
    seen, spelt = evidence.seen, set(map(plain_text, truth.values[field]))
    one_of_each = {seen.values[row]: seen.candidates[row] for row in evidence.rows[field]}
    return {
        value
        for value, one in one_of_each.items()
        if (one.meaning in spelt if one.type == "text" else truth.accepts(field, one.text))
    }


def choice(signs: dict, values: np.ndarray, right: set, is_absent: bool) -> Choice:
    is_right = np.append(np.isin(values, list(right)), is_absent)
    return Choice(np.array(list(signs.values()), np.float32).T, is_right)


def fit(
    choices: dict[str, list[Choice]], names: list[str], positive: Container[str] = ()
) -> dict[str, float]:
    """A conditional logit in which any copy of the value is right. Each data set counts alike."""
    usable = {key: [one for one in own if one.right.any()] for key, own in choices.items()}
    flat = [one for own in usable.values() for one in own]
    shares = np.concatenate([np.full(len(own), 1 / len(own)) for own in usable.values()]) / len(
        usable
    )
    signs, right = np.vstack([c.signs for c in flat]), np.concatenate([c.right for c in flat])
    sizes = [len(one.right) for one in flat]
    starts = np.cumsum([0, *sizes[:-1]])

    def loss(now: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (signs @ now.astype(np.float32)).astype(float)
        mass = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes)) + 1e-30
        whole, good = np.add.reduceat(mass, starts), np.add.reduceat(mass * right, starts)
        errors = mass * (np.repeat(shares / whole, sizes) - right * np.repeat(shares / good, sizes))
        gradient = errors.astype(np.float32) @ signs + _DECAY * now
        return shares @ np.log(whole / good) + _DECAY * now @ now / 2, gradient

    bounds = [(0 if name in positive else None, None) for name in names]
    found = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds, tol=1e-4).x
    return dict(zip(names, found.round(2).tolist(), strict=True))


def shortlists(name: str) -> list[Shortlist]:
    return [Shortlist.of(*one[:3], weights.ALONE) for one in examined(name)]


def fit_both(shifts: list[str]) -> None:
    alone, with_votes = defaultdict(list), defaultdict(list)
    for name in shifts:
        for _, _, evidence, truth, right in examined(name):
            for field in right:
                signs, values = evidence.signs[field], evidence.seen.values[evidence.rows[field]]
                one = choice(signs, values, right[field], not truth.values[field])
                alone[DATA_SET[DEVELOPMENT[name].source]].append(one)
    weights.ALONE = fit(alone, list(signs))
    for name in shifts:
        lists = shortlists(name)
        votes = Votes.of((one, one.logs) for one in lists)
        for shortlist, (*_, truth, right) in zip(lists, examined(name), strict=True):
            for field in right:
                signs, values = (
                    votes.signs(shortlist, field),
                    [e.value for e in shortlist.entries[field]],
                )
                one = choice(signs, np.array(values), right[field], not truth.values[field])
                with_votes[DATA_SET[DEVELOPMENT[name].source]].append(one)
    weights.WITH_VOTES = fit(with_votes, list(signs))


def score(name: str, matching: Matching) -> ValueScores:
    wanted, truths = DEVELOPMENT[name].scored_fields, [one[3] for one in examined(name)]
    counts = (truth.counts(one) for truth, one in zip(truths, matching.predictions(), strict=True))
    return ValueScores.of({f: c for f, c in one.items() if f in (wanted or one)} for one in counts)


def check() -> None:
    for left_out in dict.fromkeys(DATA_SET.values()):
        own = [name for name, one in DEVELOPMENT.items() if DATA_SET[one.source] == left_out]
        fit_both([name for name in DEVELOPMENT if name not in own])
        for name in own:
            lists = shortlists(name)
            alone, voted = score(name, Matching(lists, [])), score(name, Matching.of(lists))
            print(f"{name}: {alone.f1:.1f} alone, {voted.f1:.1f} with the votes", flush=True)


def save() -> None:
    text = '"""What each sign is worth. Scripts in benchmarks/bed/values/ fit and write these."""\n'
    for name in ("ALONE", "WITH_VOTES", "CORRECTED"):
        lines = "".join(
            f'    "{sign}": {value},\n' for sign, value in getattr(weights, name).items()
        )
        text += f"\n{name} = {{\n{lines}}}\n"
    Path(weights.__file__).write_text(text)


if __name__ == "__main__":
    if "--check" in sys.argv:
        check()
    else:
        fit_both(list(DEVELOPMENT))
        save()
