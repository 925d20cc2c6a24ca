"""Which currency a sign, a code or a word names."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex
from babel import Locale

from doctta_platform.documents.values.conventions import Conventions
from doctta_platform.documents.values.locales import currencies_by_territory, territory_of
from doctta_platform.documents.values.spelling import plain

_DOLLARS = "USD CAD AUD NZD SGD HKD TWD JMD TTD BBD BSD BZD BMD BND FJD GYD KYD NAD XCD"
_PESOS = "MXN ARS CLP COP UYU DOP CUP"
# CLDR's English data has the international signs. These are local, or shared.
_SIGNS = {
    "$": f"{_DOLLARS} {_PESOS} BRL",
    "dollar dollars Dollar Dollars DOLLARS": _DOLLARS,
    "peso pesos Pesos PESOS": f"{_PESOS} PHP",
    "kr Kr KR kronor kroner tkr mkr Mkr mnkr": "SEK NOK DKK ISK",
    "¥": "JPY CNY",
    "元 圓": "CNY TWD HKD",
    "Rs RS rupees Rupees": "INR PKR LKR NPR MUR",
    "Fr fr francs": "CHF XOF XAF",
    "ریال ريال": "SAR IRR QAR OMR YER",
    "درهم Dh Dhs DH": "AED MAD",
    "lei Lei LEI": "RON MDL",
    "руб": "RUB BYN",  # noqa: RUF001
    "US$ U$S $US": "USD",
    "AU$ $AU": "AUD",
    "C$ CAN$ CDN$ $CA": "CAD",
    "S$ SG$": "SGD",
    "euro euros Euro Euros EURO EUROS Eur eur TEUR kEUR KEUR MEUR": "EUR",
    "円": "JPY",
    "RMB 人民币": "CNY",
    "원": "KRW",
    "SFr sFr Franken": "CHF",
    "zł ZŁ": "PLN",
    "Kč KČ": "CZK",
    "Ft": "HUF",
    "RM": "MYR",
    "Rp": "IDR",
    "R": "ZAR",
    "S/": "PEN",
    "KSh Ksh": "KES",
    "₺ TL": "TRY",
    "฿ บาท baht Baht": "THB",
    "₽": "RUB",
    "₴ грн": "UAH",
    "₦": "NGN",
    "₸": "KZT",
    "đ VNĐ": "VND",
    "د.إ": "AED",
    "ر.س": "SAR",
    "E£": "EGP",
}
_WORDS = "ALL AMD BOB CUP GEL KGS MAD MOP PEN PHP SOS TOP TRY R S/ Ft Fr fr DH"
_ALSO_WORDS = frozenset(_WORDS.split())
_MOST_TRADED = "USD EUR GBP CHF JPY CNY AUD NZD SGD HKD SEK DKK PLN CZK INR MXN"
_WELL_KNOWN = frozenset(_MOST_TRADED.split())
_UNMISTAKABLE = frozenset(["USD", "EUR", "GBP", "CHF", "JPY"])
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Arabic}]"
_NUMBER_BEFORE = re.compile(r"\d(?:[.,]-+)? ?$")
_NUMBER_AFTER = re.compile(r"[.:]? ?-?\d")
_CENTS_BEFORE = re.compile(r"\d[.,]\d{2,3} ?$")
_CENTS_AFTER = re.compile(r"[.:]? ?-?\d{1,3}(?:[., ']?\d{3})*[.,]\d\d")
_INTRODUCED = re.compile(r"(?:\(|\b(?:in|en|currency:?) )$", re.IGNORECASE)
_REACH = 16


@cache
def _candidates() -> dict[str, frozenset[str]]:
    codes = {code for used in currencies_by_territory().values() for code in used}
    signs = {plain(sign): code for code, sign in Locale("en").currency_symbols.items()}
    named = {sign: code for sign, code in signs.items() if code in codes}
    named |= {code: code for code in codes} | {code.lower(): code for code in _WELL_KNOWN}
    named |= {sign: shared for spellings, shared in _SIGNS.items() for sign in spellings.split()}
    return {sign: frozenset(shared.split()) for sign, shared in named.items()}


@cache
def currency_pattern() -> regex.Pattern[str]:
    """Matches a sign, a code or a name, but not a part of a word."""
    signs = sorted(_candidates(), key=len, reverse=True)
    spelt = [sign for sign in signs if regex.match(_LETTER, sign)]
    either = "|".join(regex.escape(sign) for sign in signs if sign not in spelt)
    whole = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return regex.compile(rf"(?:(?<!{_LETTER})\L<spelt>|{either}){whole}", spelt=spelt)


def signs_in(text: str, territories: frozenset[str]) -> set[str]:
    """The currency signs that a whole document uses."""
    counts = Counter[str]()
    for found in currency_pattern().finditer(text):
        sign, (start, end) = found[0], found.span()
        before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
        priced = _CENTS_BEFORE.search(before) or _CENTS_AFTER.match(after)
        if sign in _ALSO_WORDS:
            counts[sign] += bool(priced)
        elif not sign.isalpha() or sign in _UNMISTAKABLE:
            counts[sign] += 1
        else:
            # Most codes are also some firm's or product's initials.
            known = sign in _WELL_KNOWN or not sign.isupper()
            by_number = known and (_NUMBER_BEFORE.search(before) or _NUMBER_AFTER.match(after))
            counts[sign] += bool(priced or by_number or _INTRODUCED.search(before))
    if local := used_in(territories):
        # One mention of a rare currency that none of its countries uses is likelier a name.
        rare = {sign for sign in counts if len(sign) == 3 and sign.isalpha() and sign.isupper()}
        counts.subtract(
            sign
            for sign in rare - _WELL_KNOWN - local
            if counts[sign] == 1 and sign in _candidates()[sign]
        )
    # A TOP or a PEN may be what was sold.
    sure = {sign for sign, count in counts.items() if count and sign not in _ALSO_WORDS}
    return sure or {sign for sign, count in counts.items() if count > 1}


def named_by(signs: Iterable[str]) -> frozenset[str]:
    """The currencies of the signs that only one currency has."""
    shared = map(_candidates().__getitem__, signs)
    return frozenset(code for codes in shared if len(codes) == 1 for code in codes)


def may_name(sign: str, currency: str) -> bool:
    return currency in _candidates()[sign]


def told_apart(sign: str, locale: str | None, conventions: Conventions) -> str | None:
    """A shared sign is told by the codes on the document, or else by where it is from."""
    candidates = _candidates()[sign]
    if len(candidates) == 1:
        return min(candidates)
    languages = [one for one in conventions.languages if one not in ("en", "es", "fr", "ar")]
    for codes in (
        conventions.currencies,
        used_in([territory_of(locale)] if locale and "_" in locale else []),
        used_in(conventions.territories),
        used_in(map(territory_of, languages)),
    ):
        if common := candidates & codes:
            return min(common) if len(common) == 1 else None
    return None


def currency_of(
    text: str, beside: Iterable[str], locale: str | None, conventions: Conventions
) -> str | None:
    """The amount's own, else that of a word beside it, else the document's only one."""
    own = currency_pattern().findall(text)
    words = (plain(word).strip("()[]:.,") for word in beside)
    near = [word for word in words if word in _candidates() and word not in _ALSO_WORDS]
    # After a price, an R is a tax code.
    own = [sign for sign in own if sign != "R" or not text.endswith("R")]
    if not (signs := own or near):
        return conventions.currency
    # In "$12.00 CAD" the code says which dollar it is.
    named = named_by(own) or {
        code for code in named_by(near) if all(may_name(sign, code) for sign in signs)
    }
    codes: list[str | None] = [*named] or [told_apart(sign, locale, conventions) for sign in signs]
    return codes[0] if len(set(codes)) == 1 else None


def used_in(territories: Iterable[str]) -> frozenset[str]:
    return frozenset(code for one in territories for code in currencies_by_territory().get(one, ()))
