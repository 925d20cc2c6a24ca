"""An amount's number, size and sign."""

import re
from decimal import Decimal

import regex

from doctta_platform.documents.values.conventions import Conventions
from doctta_platform.documents.values.currencies import currency_pattern
from doctta_platform.documents.values.locales import decimal_mark, language_of
from doctta_platform.documents.values.meanings import Meanings
from doctta_platform.documents.values.multipliers import EAST_ASIAN, powers_of
from doctta_platform.documents.values.signs import CURRENCY, may_be_signed, sign_of
from doctta_platform.documents.values.spelling import EM_DASH, MINUS, SPREADSHEET_ERROR, WORD

_DIGITS = r"\d+(?:(?:[.,]|[ '](?=\d{3}(?!\d)))\d+)*"
_NUMBER = re.compile(rf"{_DIGITS}|(?<![\w.,/])[.,]\d+")
_GROUPED = re.compile(r"\d+|[1-9]\d{0,2}(?:(\D)\d{2,3}(?=\1))*\D\d{3}")
_UNIT = f"[{''.join(EAST_ASIAN)}]"
_WITH_UNITS = re.compile(rf"(?:{_DIGITS} ?{_UNIT}+ ?)+(?:{_DIGITS})?")
_NUMBER_OR_UNIT = re.compile(rf"{_DIGITS}|{_UNIT}")
_SIGN_AS_MARK = re.compile(r"(?<![\d.,])(\d+)([€$])(\d\d)(?![\d.,])")
# A dash in place of the cents: 12,- and 12.-, and India's 12/-.
_NO_CENTS = re.compile(rf"[.,] ?[-{MINUS}{EM_DASH}=]+| ?/[-=]")
_NEXT_WORD = regex.compile(r" ?([\p{L}\p{M}]+|¢)\.?")
_YEN = re.compile("[¥円]|JPY")
_RUPEES = re.compile(r"₹|INR|\bRs")
_NO_FRACTIONS = re.compile("[¥円₩원₫]|JPY|KRW|VND")
_CENTS = re.compile(r"[.,]\d\d$")
# OCR's l2.50 and 1OO. A letter after the cents is a tax code.
_MISREAD_BEFORE = regex.compile(r"(?<!\p{L})[OoIl]+[.,]?$")
_MISREAD_AFTER = regex.compile(r"[.,]?[OoIl]+(?!\p{L})")

_NOT_AN_AMOUNT = Meanings((), "not an amount")
_SEVERAL = Meanings((), "more than one number")
_UNCLEAR_SIZE = Meanings((), "its multiplier has more than one meaning")


def read_amount(text: str, locale: str | None, conventions: Conventions) -> Meanings:
    if SPREADSHEET_ERROR.fullmatch(text):
        return _NOT_AN_AMOUNT
    if "€" in text or "$" in text:
        text = _SIGN_AS_MARK.sub(r"\1.\3\2", text)
    with_units = None if text.isascii() else _WITH_UNITS.search(text)
    if not (number := with_units or _NUMBER.search(text)):
        return _NOT_AN_AMOUNT
    before, after = text[: number.start()], text[number.end() :]
    if any(map(str.isdecimal, before + after)):
        return _SEVERAL
    languages = (locale,) if locale else conventions.languages
    if closing := _NO_CENTS.match(after):
        after = after[closing.end() :]
    power, after = _scale(number[0], before, after, languages, conventions)
    if power is None:
        return _UNCLEAR_SIZE

    read = _with_units if with_units else _decimal
    marks = ",." if locale and decimal_mark(locale) == "," else ".,"
    sizes = {mark: size for mark in marks if (size := read(number[0], mark)) is not None}
    if not sizes:
        return _NOT_AN_AMOUNT
    doubt = None
    if len(set(sizes.values())) > 1 and not locale:
        if closing or (_NO_FRACTIONS.search(text) and not power and not with_units):
            sizes = {mark: size for mark, size in sizes.items() if mark not in number[0]}
        elif len(conventions.decimal_marks) == 1:
            sizes = {mark: sizes[mark] for mark in conventions.decimal_marks}
        elif conventions.decimal_marks:
            doubt = "the document's evidence on its decimal mark conflicts"
        else:
            doubt = "nothing says whether the mark is for decimals or thousands"

    if _MISREAD_BEFORE.search(before) or (
        _MISREAD_AFTER.match(text, number.end()) and not _CENTS.search(number[0])
    ):
        doubt = "a letter beside the number may be a misread digit"

    sign = "+"
    if may_be_signed(before + after):
        spoken = set(map(language_of, languages))
        yen = bool(_YEN.search(text))
        before, after = (currency_pattern().sub(CURRENCY, side) for side in (before, after))
        sign = sign_of(
            before,
            after,
            # An amount in yen has no cents; one that has them is from a ledger.
            japanese=(yen or "ja" in spoken) and not _CENTS.search(number[0]),
            triangles=yen or not spoken or not spoken.isdisjoint(("ja", "ko", "zh")),
        )
    if sign == "?":
        doubt = "a dash or a bracket may or may not be a minus"
    # Built from text, so that no digit is rounded away, and "or 0" so that none is -0.
    values = (
        Decimal(f"{prefix}{size:f}E{power}") or Decimal(0)
        for prefix in ("+-" if sign == "?" else sign)
        for size in sizes.values()
    )
    return Meanings(tuple(dict.fromkeys(values)), doubt)


def _decimal(number: str, mark: str) -> Decimal | None:
    whole, _, fraction = number.partition(mark)
    if _GROUPED.fullmatch(whole or "0") and (fraction or "0").isdecimal():
        return Decimal(f"0{''.join(filter(str.isdecimal, whole))}.{fraction}0")
    return None


def _with_units(number: str, mark: str) -> Decimal | None:
    """In 1億2千万, the small units count within the next great one."""
    total = section = digits = Decimal(0)
    parts, great, small = _NUMBER_OR_UNIT.findall(number), 13, 4
    for part in parts:
        if (power := EAST_ASIAN.get(part)) is None:
            # Where these units are used, a comma is never the decimal mark.
            if mark != "." or (read := _decimal(part, mark)) is None:
                return None
            digits = read
        elif power < small and digits:
            section, digits, small = section + digits.scaleb(power), Decimal(0), power
        elif 4 <= power < great and section + digits:
            total += (section + digits).scaleb(power)
            section, digits, great, small = Decimal(0), Decimal(0), power, 4
        else:
            return None
    # In speech 1万5 is 15,000.
    spoken = len(parts[-1]) == 1 and parts[-1].isdecimal() and parts[-2] not in "十십"
    return None if spoken else total + section + digits


def _scale(
    number: str, before: str, after: str, languages: tuple[str, ...], conventions: Conventions
) -> tuple[int | None, str]:
    """The power of ten, None if it is in doubt, and the text after the words that say it."""
    power = 0
    while found := _NEXT_WORD.match(after):
        indian = "INR" in conventions.currencies or any(one.endswith("_IN") for one in languages)
        powers = powers_of(found[1], languages) or _abbreviated(number, before, found, indian)
        if not powers:
            break
        if len(powers) > 1:
            return None, after
        power, after = power + min(powers), after[found.end() :]
    # Elsewhere, as in "TEUR 12" or "12 (in thousands)", only a currency's own prefix is sure.
    for word in WORD.findall(f"{before} {after}"):
        if len(word) > 2 and (said := powers_of(word, languages)) and min(said) > 0:
            if not currency_pattern().fullmatch(word):
                return None, after
            power += min(said)
    return (power + 3 if before.rstrip().endswith(("T€", "k€")) else power), after


def _abbreviated(number: str, before: str, found: regex.Match[str], indian: bool) -> set[int]:
    """The powers that a letter or two may be. They are also units and a receipt's tax codes."""
    word, after = found[1], found.string
    if len(word) > 2:
        return set()
    touches, has_cents = not after.startswith(" "), bool(_CENTS.search(number))
    leads_currency = bool(currency_pattern().match(after, found.end()))
    priced = bool(currency_pattern().search(f"{before} {after}"))
    indian = indian or bool(_RUPEES.search(before + after))
    match word:
        case "m" | "M" | "mm" | "MM":
            plain_letter = word != "mm" and not has_cents
            sure = leads_currency or (priced + touches + plain_letter >= 2)
            return {6} if sure else {0, 6}
        case "T" if after[found.end() :].startswith("€"):
            return {3}
        case "b" | "B" | "T" if touches and (priced or not has_cents):
            power = 12 if word == "T" else 9
            return {power} if priced and (not has_cents or "$" in before) else {0, power}
        case "¢":
            return {-2}
        case "p" | "c" if touches and not has_cents:
            return {-2}
        case "ct" | "Ct":
            return {0, -2}
        case "L" if indian:
            return {5} if touches else {0, 5}
        # A crore, or a credit.
        case "cr" | "Cr" | "CR" if indian and not (has_cents and (word == "CR" or len(number) > 6)):
            return {0, 7} if has_cents or word == "CR" or len(number) > 4 else {7}
    return set()
