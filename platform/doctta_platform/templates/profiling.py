"""Making the fields' profiles from labelled documents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.specs.fields import Fields
from doctta_platform.templates.appearance import TRAIT_VALUES, TRAITS, Appearance
from doctta_platform.templates.candidates import MOST_LINES, Candidate, Sheet, locale_of
from doctta_platform.templates.grouping import NO_TEMPLATE, Templates, pairs_of
from doctta_platform.templates.profiles import FieldProfile
from doctta_platform.templates.vectors import Vectors, WordVectors

MOST_DOCUMENTS = 200
_FEWEST_VALUES = 3
_OTHERS = 8000
"""Candidates that are no field's value, to tell the values from."""
_DECAY = 0.01
_MANY_TEMPLATES = 20
_MOST_KEYS = 8
_USUAL = 0.1
"""A key or a number of lines counts if this share of a field's values have it."""


def profiles_of(
    labelled: Iterable[LabelledDocument], fields: Fields, words: WordVectors
) -> dict[str, FieldProfile]:
    """Of the fields that the documents have a few values of."""
    documents = list(islice(labelled, MOST_DOCUMENTS))
    pages = [Page(one.document) for one in documents]
    templates, random = Templates.learn(map(pairs_of, pages)), np.random.default_rng(0)
    examples: dict[str, list[tuple[Candidate, Vectors, NDArray[np.intp]]]] = defaultdict(list)
    others: list[tuple[Candidate, Vectors, NDArray[np.intp], set[str]]] = []
    types, sizes = {field.type for field in fields.values()}, Counter[int]()
    for one, page in zip(documents, pages, strict=True):
        sizes[template := templates.of(pairs_of(page))] += 1
        printed = templates.printed_tokens(page, template)
        sheet = Sheet(page, printed, locale_of(fields))
        places = [(e.label, page.place_of(e)) for e in one.entities if e.label in fields]
        seen = Appearance.of(
            sheet, sheet.candidates(types, MOST_LINES, [p for _, p in places]), words
        )
        found = {(c.place, c.type): n for n, c in enumerate(seen.candidates)}
        own = [(name, found[key]) for name, p in places if (key := (p, fields[name].type)) in found]
        for name, n in own:
            examples[name].append((seen.candidates[n], seen.looks[n].copy(), seen.traits[n]))
        drawn = random.permutation(len(found))[: _OTHERS // len(documents)]
        for n in [*drawn, *(n for _, n in own)]:
            copy_of = {name for name, m in own if seen.values[m] == seen.values[n]}
            others.append((seen.candidates[n], seen.looks[n].copy(), seen.traits[n], copy_of))

    def profile(name: str) -> FieldProfile:
        values, looks, traits = zip(*examples[name], strict=True)
        rest = [one for one in others if one[0].type == fields[name].type and name not in one[3]]
        lines = np.quantile([one.lines for one in values], 1 - _USUAL / 2, method="higher")
        return FieldProfile(
            look=_regression(looks, [one[1] for one in rest]),
            traits=np.log(_shares(traits, usual := _shares([one[2] for one in rest])) / usual),
            keys=_keys(values, words),
            lines=min(int(lines), MOST_LINES),
            variety=_variety(sizes),
        )

    return {name: profile(name) for name in fields if len(examples[name]) >= _FEWEST_VALUES}


def _variety(sizes: Counter[int]) -> float:
    """By the entropy of the templates. A document that has none is one of its own."""
    own = [size for template, size in sizes.items() if template != NO_TEMPLATE]
    shares = np.array(own + [1] * sizes[NO_TEMPLATE]) / sizes.total()
    return round(min(float(-shares @ np.log(shares) / np.log(_MANY_TEMPLATES)), 1), 2)


def _regression(values: Sequence[Vectors], others: Sequence[Vectors]) -> NDArray[np.float64]:
    """With the two sides weighted alike, so that it gives a ratio of likelihoods."""
    inputs = np.array([*values, *others])
    is_value = np.arange(len(inputs)) < len(values)
    shares = np.where(is_value, 1 / len(values), 1 / max(len(others), 1))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = inputs @ weights[:-1].astype(np.float32) + weights[-1]
        errors = shares * (expit(odds) - is_value)
        gradient = np.append(errors.astype(np.float32) @ inputs, errors.sum())
        fit = shares @ np.logaddexp(0, np.where(is_value, -odds, odds))
        return float(fit + _DECAY * weights @ weights / 2), gradient + _DECAY * weights

    start = np.zeros(inputs.shape[1] + 1)
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x)


def _shares(
    traits: Sequence[NDArray[np.intp]], prior: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """[TRAITS, TRAIT_VALUES]. A new template sets things differently, so none is ruled out."""
    counts = np.eye(TRAIT_VALUES)[np.reshape(traits, (-1, len(TRAITS))).astype(int)].sum(axis=0)
    if prior is None:
        return np.asarray((counts + 1) / (len(traits) + TRAIT_VALUES))
    return np.asarray((counts + (doubt := 2 + len(traits) / 10) * prior) / (len(traits) + doubt))


def _keys(values: Sequence[Candidate], words: WordVectors) -> Vectors:
    shares, nearness = Counter[str](), Counter[str]()
    for value in values:
        for key in filter(None, value.keys):
            shares[key.text.lower()] += 1
            nearness[key.text.lower()] += key.nearness  # type: ignore[assignment]
    usual = [text for text in shares if shares[text] >= max(_USUAL * len(values), 2)]
    telling: Mapping[str, float] = {t: nearness[t] / shares[t] ** 0.75 for t in usual}
    best = sorted(telling, key=lambda text: -telling[text])[:_MOST_KEYS]
    return np.array([words.of_phrase(text) * telling[text] / telling[best[0]] for text in best])
