"""The signs that a candidate is a field's value, from its own document alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from doctta_platform.documents.field_tags.page import Page, Place
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.decoder import Decoder, FieldDecoding
from doctta_platform.tasks.fields.options import Options
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.appearance import (
    EDGE,
    FILLING,
    TRAIT_VALUES,
    TRAITS,
    Appearance,
    incidence,
)
from doctta_platform.templates.candidates import MOST_LINES, SIDES, Sheet, locale_of
from doctta_platform.templates.profiles import FieldProfile
from doctta_platform.templates.vectors import WordVectors

Signs = dict[str, NDArray[np.float64]]
"""Each is [candidates + 1]. The last place stands for the field being absent."""

TAGGERS_CHOICE = "tagger's choice"
_TAGGERS_OWN = 3
_WORDS_OF_A_NAME = re.compile(r"[_\W]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Evidence:
    seen: Appearance
    rows: dict[str, NDArray[np.intp]]
    """Each field's candidates, which are those of its type."""
    signs: dict[str, Signs]


class Examiner:
    def __init__(
        self,
        fields: Fields,
        profiles: Mapping[str, FieldProfile],
        decoder: Decoder,
        words: WordVectors,
    ) -> None:
        self.fields, self._profiles, self._decoder = fields, profiles, decoder
        self._words, self.locale = words, locale_of(fields)
        self._lines = max(profiles[n].lines if n in profiles else MOST_LINES for n in fields)

    def examine(self, sheet: Sheet, scores: TagScores, known: Sequence[Place] = ()) -> Evidence:
        """`known` places are candidates however they are cut."""
        page, fields, parts = sheet.page, self.fields, scores.parts
        assert parts
        fitted = {name: self._decoder.get(name, FieldDecoding()) for name in fields}
        options = {n: Options(scores, n, fields[n], fitted[n].alone).ranked() for n in fields}
        proposed = {
            name: [page.place_of(parts.in_words(one.places[0])) for one in ranked[:_TAGGERS_OWN]]
            for name, ranked in options.items()
        }
        more = [place for places in (*proposed.values(), known) for place in places]
        types = (field.type for field in fields.values())
        seen = Appearance.of(sheet, sheet.candidates(types, self._lines, more), self._words)
        kinds = np.array([one.type for one in seen.candidates])
        held = incidence([one.place for one in seen.candidates], len(page.tokens))
        read_at, keys, signs = _parts_read(page, scores), self._key_signs(seen), {}
        rows = {name: np.flatnonzero(kinds == field.type) for name, field in fields.items()}
        value_at = {(c.place, c.type): v for c, v in zip(seen.candidates, seen.values, strict=True)}
        for name, field in fields.items():
            odds = np.logaddexp.reduce(scores.log_odds(name), axis=1)[read_at]
            best = [value_at.get((place, field.type)) for place in proposed[name][:1]]
            chosen = np.isin(seen.values, [one for one in best if one is not None]) * 1.0
            sure = chosen * (expit(options[name][0].score / 2) if options[name] else 0)
            mean_odds = held @ odds.clip(-8, 4) / held.sum(axis=1) / 4 + 1
            variety = self._profiles[name].variety if name in self._profiles else 0.5
            own = {
                **self._profile_signs(name, seen),
                **keys[name],
                **_setting_signs(seen, field.type == "text"),
                "tagger's odds": mean_odds,
                "a varied source's odds": mean_odds * variety,
                TAGGERS_CHOICE: sure,
                "a varied source's choice": sure * variety,
            }
            signs[name] = {sign: np.append(one[rows[name]], 0) for sign, one in own.items()}
            absent = np.append(np.zeros(len(rows[name])), 1)
            present = np.clip(fitted[name].presence, 0.05, 0.95)
            signs[name] |= {
                "absent": absent,
                "absent text": absent * (field.type == "text"),
                "absent in the source": absent * np.log((1 - present) / present),
            }
        return Evidence(seen, rows, signs)

    def _profile_signs(self, name: str, seen: Appearance) -> Signs:
        look, traits = np.zeros(len(seen.candidates)), np.zeros(seen.traits.shape)
        if profile := self._profiles.get(name):
            look = seen.looks @ profile.look[:-1] + profile.look[-1]
            traits = profile.traits.reshape(-1, TRAIT_VALUES)[range(len(TRAITS)), seen.traits]
        is_text = self.fields[name].type == "text"
        return {
            "look of text": look * is_text,
            "look of number": look * (not is_text),
            "printed, and of unknown look": seen.printed * (is_text and not profile),
            **dict(zip(TRAITS, traits.T, strict=True)),
        }

    def _key_signs(self, seen: Appearance) -> dict[str, Signs]:
        """How like a field's name, and its source's keys, the words beside each are."""
        numbers, words = {"": 0}, self._words
        keys = [key for one in seen.candidates for key in one.keys]
        which = [numbers.setdefault(key.text if key else "", len(numbers)) for key in keys]
        near = np.reshape([key.nearness if key else 0 for key in keys], (-1, len(SIDES)))
        phrases = np.array(list(map(words.of_phrase, numbers)))
        by_name, by_word, by_key = [], [], []
        for name, field in self.fields.items():
            called = [_WORDS_OF_A_NAME.sub(" ", name), *filter(None, [field.description])]
            by_name.append(np.max([phrases @ words.of_phrase(one) for one in called], axis=0))
            by_word.append(np.max([words.shares_said(one, numbers) for one in called], axis=0))
            known = self._profiles[name].keys if name in self._profiles else np.zeros(0)
            by_key.append((phrases @ known.reshape(-1, words.width).T).max(axis=1, initial=0))
        both = np.clip(by_name, 0, None) + by_key
        found: dict[str, Signs] = {}
        for number, name in enumerate(self.fields):
            rival = np.delete(both, number, axis=0).max(axis=0, initial=0)

            def beside(likeness: NDArray[np.float64]) -> NDArray[np.float64]:
                return np.asarray(likeness[which].reshape(near.shape) * near)

            best = beside(both[number]).max(axis=1, initial=0)
            of_copies = np.zeros(len(seen.values))
            np.maximum.at(of_copies, seen.values, best)
            found[name] = {
                "key like its name": beside(by_name[number]).max(axis=1, initial=0),
                "key with its name's words": beside(by_word[number]).max(axis=1, initial=0),
                "key like its source's": beside(by_key[number]).max(axis=1, initial=0),
                "key more like it than another": beside(both[number] - rival).max(
                    axis=1, initial=0
                ),
                "key more like another": beside(rival - both[number]).max(axis=1, initial=0),
                "key of a copy": of_copies[seen.values],
                **{
                    f"key {side}": one
                    for side, one in zip(SIDES, beside(both[number]).T, strict=True)
                },
            }
        return found


def _setting_signs(seen: Appearance, is_text: bool) -> Signs:
    before, after = seen.trait("what precedes"), seen.trait("what follows")
    return {
        "printed text": seen.printed * is_text,
        "cuts filling": ((before == FILLING) * 1.0 + (after == FILLING)) * is_text,
        "ends its cell": (after == EDGE) * 1.0 * is_text,
        "copies of text": np.log(seen.copies) * is_text,
        "copies of number": np.log(seen.copies) * (not is_text),
    }


def _parts_read(page: Page, scores: TagScores) -> NDArray[np.intp]:
    """For each token, its place among what the tagger read."""
    assert scores.parts
    words, trims = scores.parts.words, scores.parts.trims
    starts: dict[int, list[tuple[int, int]]] = {}
    for place, part in enumerate(scores.order):
        starts.setdefault(words[part], []).append((trims[part][0], place))
    places = (
        max((one for one in starts[token.word] if one[0] <= token.start), default=(0, 0))[1]
        for token in page.tokens
    )
    return np.fromiter(places, np.intp, len(page.tokens))
