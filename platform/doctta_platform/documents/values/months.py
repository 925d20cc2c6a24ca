"""The names of months, in any language that CLDR has."""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import regex
from babel.dates import format_date, get_month_names

from doctta_platform.documents.values.locales import official_languages
from doctta_platform.documents.values.spelling import WORD, folded, plain

_COMMON = ("en", "de", "fr", "es", "it", "nl", "pt")
# Regions with names of their own.
_REGIONAL = {"Latn": ["de_AT", "es_PE", "ca"], "Arab": ["ar_SY", "ar_DZ", "ar_MA"]}
_SPELLINGS = {"de": {"maerz": 3, "mrz": 3}}
_MOST_WORDS = 3


class Month(NamedTuple):
    number: int
    language: str


def months_in(words: list[str], languages: tuple[str, ...], *, anywhere: bool) -> set[Month]:
    """The months that the folded words name.

    `languages` come first, since listopad is November in Polish and October in Croatian. All the
    others are tried only if `anywhere`: among so many, some short word is always a month.
    """
    for length in range(min(len(words), _MOST_WORDS), 0, -1):
        names = ["".join(words[at : at + length]) for at in range(len(words) - length + 1)]
        if found := {one for name in names for one in _named(name, languages, anywhere)}:
            return found
    return set()


def _named(name: str, languages: tuple[str, ...], anywhere: bool) -> set[Month]:
    found = _index(languages).get(name) or _index(_COMMON).get(name)
    if not found and (len(name) > 2 or not name.isascii()) and (anywhere or not name.isascii()):
        found = _index(_written_like(name[0])).get(name)
    return found or set()


@lru_cache
def _written_like(letter: str) -> tuple[str, ...]:
    """Each language takes a moment to load, so only those of one script are."""
    for script, languages in official_languages().items():
        if script not in ("Hans", "Hant", "Jpan", "Kore") and regex.match(
            rf"\p{{Script={script}}}", letter
        ):
            return (*languages, *_REGIONAL.get(script, ()))
    return ()


@lru_cache
def _index(languages: tuple[str, ...]) -> dict[str, set[Month]]:
    index: dict[str, set[Month]] = {}
    for language in languages:
        for name, number in _names(language):
            index.setdefault(name, set()).add(Month(number, language))
    if languages == _COMMON:
        # People also cut a name where they like: Sept, Febr, Fev.
        cut: dict[str, set[Month]] = {}
        for name, months in index.items():
            for length in (3, 4):
                cut.setdefault(name[:length], set()).update(months)
        return cut | index
    return index


def _names(language: str) -> Iterator[tuple[str, int]]:
    yield from _SPELLINGS.get(language, {}).items()
    for width in ("abbreviated", "wide"):
        for context in ("format", "stand-alone"):
            for number, name in get_month_names(width, context, language).items():
                # Where a month is a number and a word, as in Japanese, the number says it.
                if not any(map(str.isdecimal, name)):
                    yield "".join(WORD.findall(folded(plain(name)))), number
    # Hebrew and Basque join a prefix or an ending to the name.
    for number in range(1, 13):
        for style, pattern in (("medium", "MMM"), ("long", "MMMM")):
            name, written = (
                WORD.findall(folded(format_date(date(2001, number, 1), one, language)))
                for one in (pattern, style)
            )
            if len(name) == 1:
                yield from ((one, number) for one in written if name[0] in one and one != name[0])
