"""Words that scale an amount: k, Mio., lakh, 万."""

import re
from functools import lru_cache

from babel import Locale

from doctta_platform.documents.values.locales import language_of
from doctta_platform.documents.values.spelling import WORD, folded

EAST_ASIAN = {"十": 1, "百": 2, "千": 3, "仟": 3, "십": 1, "백": 2, "천": 3}
EAST_ASIAN |= {"万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8, "兆": 12, "조": 12}

_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs hu ro tr id vi ru uk el ar fa he hi th"
_COMMON = frozenset(_LANGUAGES.split())
# Powers of ten that CLDR lacks, or has only as letters that are also units and tax codes.
_USUAL = {
    word: power
    for power, words in {
        -2: "cent cents cts pence",
        2: "hundred",
        3: "k thousands tsd teur keur kusd ksek tsek tkr rb",
        5: "lakh lakhs lac lacs",
        6: "mn mln mio mill millions meur musd msek mnok mkr mnkr jt",
        7: "crore crores",
        9: "bn bln md mds mrd",
        12: "tn trn",
    }.items()
    for word in words.split()
}


@lru_cache(maxsize=4096)
def powers_of(word: str, languages: tuple[str, ...]) -> frozenset[int]:
    """More than one where languages differ, as over a billion, and none of `languages` has it."""
    # CLDR's shortest are also units and tax codes.
    too_short = len(word) < (3 if word.isascii() else 2)
    if (word := folded(word)) in _USUAL:
        return frozenset([_USUAL[word]])
    if too_short:
        return frozenset()
    spoken = frozenset(map(language_of, languages or ("en",)))
    by_language = _from_cldr(spoken).get(word) or _from_cldr(_COMMON).get(word, {})
    if word.isascii() and len(word) == 3 and by_language and not spoken & by_language.keys():
        # Spanish mil and Turkish bin are a thousand, and other things in English.
        return frozenset([0, *by_language.values()])
    own = {power for language, power in by_language.items() if language in spoken}
    return frozenset(own or by_language.values())


@lru_cache
def _from_cldr(languages: frozenset[str]) -> dict[str, dict[str, int]]:
    powers: dict[str, dict[str, int]] = {}
    for language in languages:
        for by_count in Locale(language).compact_decimal_formats.values():
            for patterns in by_count.values():
                for size, pattern in patterns.items():
                    words = WORD.findall(folded(pattern.pattern))
                    if len(words) == 1 and (zeros := re.search("0+", pattern.pattern)):
                        powers.setdefault(words[0], {})[language] = len(size) - len(zeros[0])
    return powers
