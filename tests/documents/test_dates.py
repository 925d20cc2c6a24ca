"""Dates in many languages and calendars."""

# ruff: noqa: RUF001

import pytest

from doctta_platform.documents.values import as_json, read_value, readings
from doctta_platform.specs.fields import FieldSettings

IDES_OF_MARCH_2024 = [
    ("15 มี.ค. 2567", "th_TH"), ("15 มีนาคม พ.ศ. 2567", None), ("๑๕ มีนาคม ๒๕๖๗", None),
    ("15/03/2567", "th_TH"), ("15/03/67", "th_TH"), ("15 มี.ค. 67", None), ("15/03/2024", "th_TH"),
    ("15 March B.E. 2567", None), ("令和6年3月15日", "ja_JP"), ("令和６年３月１５日(金)", None),
    ("R6.3.15", None), ("R06/03/15", "ja_JP"), ("令和 6 年 3 月 15 日", None),
    ("㋿6年3月15日", None),
    ("令和六年三月十五日", None), ("二〇二四年三月十五日", None), ("24年3月15日", None),
    ("中華民國113年3月15日", None), ("113/03/15", "zh_TW"), ("113年3月15日", None),
    ("2024년 3월 15일", None), ("2024年3月15日 10時30分", None), ("5 رمضان 1445 هـ", None),
    ("1445/09/05", "ar_SA"), ("5 Ramadan 1445", None), ("05/09/1445 AH", None),
    ("۱۴۰۲/۱۲/۲۵", "fa_IR"), ("۲۵ اسفند ۱۴۰۲", None), ("15/03/24", "en_ZA"), ("15-03-24", "en_ZA"),
    ("15/03/24", "sv_SE"), ("24-03-15", "sv_SE"), ("15/3-24", "sv_SE"), ("24/03/15", "ja_JP"),
    ("24.03.15.", "hu_HU"), ("2024/03/15", "en_ZA"), ("15 MARZ 2024", "de_DE"),
    ("15. Maerz 2024", None), ("15 Mrz 24", None), ("15 MARCO 2024", "pt_BR"),
    ("15 marca 2024 r.", None), ("15. brezna 2024", None), ("15 марта 2024 г.", None),
    ("15 ΜΑΡΤΙΟΥ 2024", None), ("2024. március 15.", None), ("15 Mart 2024", None),
    ("15 במרץ 2024", None), ("15 آذار 2024", None), ("١٥ مارس ٢٠٢٤", None), ("15 मार्च 2024", None),
    ("15. maaliskuuta 2024", None), ("ngày 15 tháng 3 năm 2024", None), ("15 Maret 2024", None),
    ("2024. gada 15. marts", None), ("15.III.2024", None), ("15MAR24", None), ("15032024", None),
    ("20240315", None), ("the 15th day of March, 2024", None), ("March the 15th 2024", None),
    ("Fri, 15 Mar 2024 10:30:00 +0100", None), ("15/03/2024 à 10h30", None),
    ("15‑03‑2024", None), ("15 mars 2024", "en_US"),
]  # fmt: skip
OTHER_DAYS = [
    ("15 AOUT 2024", "fr_FR", "2024-08-15"), ("1er FEVRIER 2024", None, "2024-02-01"),
    ("3 dec 2024", "fr_FR", "2024-12-03"), ("3 SUBAT 2024", "tr_TR", "2024-02-03"),
    ("3 ARALIK 2024", None, "2024-12-03"), ("3 pazdziernika 2024", None, "2024-10-03"),
    ("3. Jänner 2024", None, "2024-01-03"), ("3 listopada 2024", "pl_PL", "2024-11-03"),
    ("3. listopada 2024.", "hr_HR", "2024-10-03"), ("mar. 5 nov. 2024", None, "2024-11-05"),
    ("令和元年5月1日", None, "2019-05-01"), ("平成31年4月30日", None, "2019-04-30"),
    ("S63.1.7", None, "1988-01-07"), ("29 ก.พ. 2567", None, "2024-02-29"),
    ("1403/01/01", "fa_IR", "2024-03-20"), ("31.12.9999", None, "9999-12-31"),
]  # fmt: skip
CASES = [(text, locale, "2024-03-15") for text, locale in IDES_OF_MARCH_2024] + OTHER_DAYS
DOUBTFUL = [
    ("15/03/2567", None), ("1445/09/05", None), ("113/03/15", None), ("3 listopada 2024", None),
    ("15/03/24", "en_CA"), ("2080/12/02", "ne_NP"), ("5 Adar 5784", None), ("6年3月15日", "ja_JP"),
    ("March 15-16", None), ("March 2024", None), ("15 of 20 in 2024", None), ("12.05 24", None),
    ("30 ก.พ. 2567", None), ("1/2/2024 - 5/2/2024", "en_GB"), ("31 Ramadan 1445", None),
    ("24.03.15", "sv_SE"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "locale", "value"), CASES)
def test_a_date_is_read_in_its_language_and_calendar(text, locale, value):
    read = read_value(text, FieldSettings(type="date", locale=locale))
    assert (as_json(read.value), read.reason) == (value, None)


@pytest.mark.parametrize(("text", "locale"), DOUBTFUL)
def test_a_doubtful_date_is_null_with_a_reason(text, locale):
    read = read_value(text, FieldSettings(type="date", locale=locale))
    assert read.value is None
    assert read.reason


def test_the_end_of_one_date_and_the_start_of_the_next_are_no_date():
    assert readings("2025 1. Juni", FieldSettings(type="date")) == ()
