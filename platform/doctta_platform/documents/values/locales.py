"""What CLDR says of a locale or a territory."""

import re
from functools import cache

from babel import Locale
from babel.core import get_global
from babel.localedata import exists
from babel.numbers import get_decimal_symbol, get_territory_currencies


def language_of(locale: str) -> str:
    return locale.partition("_")[0]


@cache
def territory_of(locale: str) -> str:
    """Its own, or the one in which its language is most used."""
    return Locale.parse(locale).territory or _likely(language_of(locale))[-1]


@cache
def locale_in(territory: str, language: str | None = None) -> str | None:
    """Of that language if it is written there, or of the territory's main one."""
    name = f"{language or _likely(f'und_{territory}')[0]}_{territory}"
    script = (_likely(name) if name in get_global("likely_subtags") else _likely(name[:-3]))[1]
    return next(filter(exists, (name, f"{name[:-3]}_{script}_{territory}")), None)


@cache
def official_languages() -> dict[str, list[str]]:
    """By the code of their script, such as Latn."""
    languages = {
        language
        for spoken in get_global("territory_languages").values()
        for language, use in spoken.items()
        if use["official_status"] in ("official", "de_facto_official") and exists(language)
    }
    by_script: dict[str, list[str]] = {}
    for language in sorted(languages):
        script = language.partition("_")[2] or _likely(language)[1]
        by_script.setdefault(script, []).append(language)
    return by_script


@cache
def currencies_by_territory() -> dict[str, list[str]]:
    return {one: get_territory_currencies(one) for one in get_global("territory_currencies")}


@cache
def home_territories(currency: str) -> tuple[str, ...]:
    """The one that issues it, which its code begins with; else all that share it."""
    users = [one for one, used in currencies_by_territory().items() if currency in used]
    return (currency[:2],) if currency[:2] in users else tuple(users)


@cache
def decimal_mark(locale: str) -> str:
    return "," if get_decimal_symbol(locale) == "," else "."


@cache
def date_order(locale: str, style: str = "short") -> str:
    """Such as "dmy"."""
    pattern = re.sub("'[^']*'", "", date_pattern(locale, style)).lower().replace("l", "m")
    return "".join(sorted("ymd", key=pattern.find))


def date_pattern(locale: str, style: str = "short") -> str:
    return str(Locale.parse(locale).date_formats[style].pattern)


def _likely(tag: str) -> list[str]:
    """Language, script and territory."""
    return str(get_global("likely_subtags").get(tag, "en_Latn_ZZ")).split("_")
