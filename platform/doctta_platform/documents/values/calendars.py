"""Dates of the Buddhist, Japanese, Minguo, Hijri and Persian calendars, as Gregorian ones."""

import re
from datetime import date
from typing import Literal

from hijridate import Hijri
from persiantools.jdatetime import MONTH_NAMES_EN, MONTH_NAMES_FA, JalaliDate

from doctta_platform.documents.values.spelling import WORD, folded

Calendar = Literal["gregorian", "buddhist", "minguo", "hijri", "persian"]

# Each era's year 0.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}
_ERAS |= {"reiwa": 2018, "heisei": 1988, "showa": 1925, "民國": 1911, "民国": 1911}
_INITIALS = {"r": 2018, "h": 1988, "s": 1925, "令": 2018, "平": 1988, "昭": 1925}
_ERA = re.compile(rf"({'|'.join(_ERAS)}) ?(\d{{1,3}}|元)(?!\d)")
_INITIAL = re.compile(
    rf"(?<![a-z])([{''.join(_INITIALS)}])(?:\.(?=\d\d?\.))?(\d\d?|元)(?= ?[./年-])"
)
_HAN_DIGITS = str.maketrans("\u3007零一二三四五六七八九", "00123456789")
_HAN_NUMBER = re.compile("[\u3007零一二三四五六七八九十]+(?=[年月日])")
_MARKS: dict[Calendar, re.Pattern[str]] = {
    "buddhist": re.compile(r"พ\. ?ศ\.?|(?<![a-z])b\.?e\.?(?= ?25\d\d)|(?<=25\d\d) ?b\.?e\b"),
    "gregorian": re.compile(r"ค\. ?ศ\.?"),
    "persian": re.compile(r"(?<=\d) ?(?:\u0647\.? ?)?ش(?!\w)"),
    "hijri": re.compile(r"(?<=1[34]\d\d) ?(?:a\.?)?h\b|(?<=\d) ?\u0647(?!\w)"),
}


def _key(name: str) -> str:
    return "".join(WORD.findall(folded(name)))


_HIJRI_MONTHS = {
    _key(Hijri(1445, number, 1).month_name(language)): number
    for language in ("ar", "en")
    for number in range(1, 13)
} | {_key("ربيع الآخر"): 4, _key("جمادى الثانية"): 6}
_PERSIAN_MONTHS = {
    _key(name): number
    for names in (MONTH_NAMES_FA, MONTH_NAMES_EN)
    for number, name in enumerate(names)
    if name
}


def without_eras(text: str) -> tuple[str, Calendar | None]:
    """Folded text with an era's year as a Gregorian one, and the calendar that it names."""
    if not text.isascii():
        text = _HAN_NUMBER.sub(_in_digits, text)
    for pattern, zeros in ((_ERA, _ERAS), (_INITIAL, _INITIALS)):
        if era := pattern.search(text):
            year = zeros[era[1]] + (1 if era[2] == "元" else int(era[2]))
            return f"{text[: era.start()]} {year}{text[era.end() :]}", "gregorian"
    for calendar, mark in _MARKS.items():
        if mark.search(text):
            return mark.sub(" ", text), calendar
    return text, None


def other_month(words: list[str]) -> tuple[Calendar, int] | None:
    if (name := "".join(words)) in _HIJRI_MONTHS:
        return "hijri", _HIJRI_MONTHS[name]
    return ("persian", _PERSIAN_MONTHS[name]) if name in _PERSIAN_MONTHS else None


def calendar_of(year: str, named: Calendar | None, places: set[str]) -> Calendar | None:
    """None if the year is no Gregorian one and nothing says whose it is.

    `places` are the languages and territories that the date may be from.
    """
    number, buddhist = int(year), not places.isdisjoint(("th", "lo", "km", "TH"))
    if named:
        return named
    if len(year) == 2:
        if not places.isdisjoint(("fa", "IR")) or ("TW" in places and number >= 60):
            return None
        return "buddhist" if buddhist and number >= 50 else "gregorian"
    if len(year) == 3:
        return "minguo" if "TW" in places and 100 <= number < 150 else None
    if 2400 <= number < 2700:
        return "buddhist" if buddhist else None
    if 1300 <= number < 1500:
        persian, arabic = (not places.isdisjoint(one) for one in (("fa", "IR"), ("ar", "SA")))
        return None if persian == arabic else "persian" if persian else "hijri"
    if number > 2050 and not places.isdisjoint(("ne", "NP")):
        return None  # Bikram Sambat.
    # Systems write 9999 for "never".
    return "gregorian" if 1500 <= number < 2400 or number == 9999 else None


def gregorian(year: str, month: int, day: int, calendar: Calendar) -> date | None:
    """None if there is no such day."""
    number, short = int(year), len(year) == 2
    try:
        match calendar:
            case "buddhist":
                return date(number + 2500 * short - 543, month, day)
            case "minguo":
                return date(number + 1911, month, day)
            case "hijri":
                return date.fromordinal(Hijri(number, month, day).to_gregorian().toordinal())
            case "persian" if 1300 <= number < 1500:
                persian = JalaliDate(number, month, day)  # type: ignore[no-untyped-call]
                return date.fromordinal(persian.to_gregorian().toordinal())
            case "gregorian" if len(year) != 3:
                # As in POSIX, 69 is 1969 and 68 is 2068.
                return date(number + short * (1900 if number >= 69 else 2000), month, day)
    except (ValueError, OverflowError):
        pass
    return None


def _in_digits(number: re.Match[str]) -> str:
    tens, ten, ones = number[0].translate(_HAN_DIGITS).partition("十")
    return f"{tens or 1}{ones or 0}" if ten else tens
