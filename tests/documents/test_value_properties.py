"""What Babel writes is read rightly or not at all, and nothing breaks the parsers."""

import random
import time
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel import Locale
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_currency, get_territory_currencies

from doctta_platform.documents.text import text_document
from doctta_platform.documents.values import conventions_of, normalise, read_value
from doctta_platform.specs.fields import FieldSettings

LOCALES = """en_US en_GB en_IN en_ZA en_AU en_CA de_DE de_AT de_CH fr_FR fr_CA fr_CH es_ES es_MX
    es_AR pt_BR pt_PT it_IT nl_NL pl_PL cs_CZ hr_HR hu_HU ro_RO sv_SE da_DK nb_NO fi_FI lv_LV lt_LT
    ca_ES ru_RU uk_UA bg_BG el_GR tr_TR he_IL ar_EG ar_SA hi_IN th_TH vi_VN id_ID ja_JP ko_KR zh_CN
    zh_TW"""


def samples(locale):
    """Each text with its type, value and currency."""
    rng = random.Random(locale)
    currency = get_territory_currencies(Locale.parse(locale).territory)[0]
    for _ in range(12):
        day = date(2001, 1, 1) + timedelta(rng.randrange(12_000))
        for style in ("short", "medium", "long", "full"):
            yield format_date(day, style, locale), "date", day, None
        amount = Decimal(rng.randrange(-(10 ** rng.randrange(1, 9)), 10**7))
        if ".5" in format_currency(0.5, currency, "0.00", "en"):
            amount += Decimal(rng.randrange(100)) / 100
        for kind in ("standard", "accounting"):
            text = format_currency(
                amount, currency, locale=locale, format_type=kind, numbering_system="default"
            )
            yield text, "amount", amount, currency


@pytest.mark.parametrize("locale", LOCALES.split())
def test_what_a_declared_locale_writes_is_read_back(locale):
    for text, kind, value, _ in samples(locale):
        assert normalise(text, FieldSettings(type=kind, locale=locale)) == value, text


@pytest.mark.parametrize("locale", LOCALES.split())
def test_an_undeclared_locales_values_are_right_or_null_and_mostly_right(locale):
    every, right = list(samples(locale)), 0
    for start in range(0, len(every), 3):
        # Of two days, so that a date's own twin in words seldom gives it away.
        on_page = [every[(start + step) % len(every)] for step in (0, 4, 5, 7)]
        conventions = conventions_of(text_document("page", " | ".join(one[0] for one in on_page)))
        for text, kind, value, currency in on_page:
            read = read_value(text, FieldSettings(type=kind), conventions)
            assert read.value in (value, None), (text, on_page)
            assert read.currency in (currency, None), text
            assert (read.value is None) == bool(read.reason)
            right += read.value == value
    assert right >= 0.7 * len(every) * 4 / 3


@pytest.mark.parametrize("locale", LOCALES.split())
def test_a_number_with_a_multiplier_in_words_is_right_or_null(locale):
    for number in (2_000, 30_000, 1_500_000, 700_000_000, 4_000_000_000):
        text = format_compact_decimal(number, format_type="long", locale=locale, fraction_digits=1)
        assert normalise(text, FieldSettings(type="amount", locale=locale)) in (number, None), text


def test_no_text_breaks_a_parser():
    pieces = [
        *"0123456789 ./-,'()$€¥万億千十年月日元▲—²½٣\u0301\0\ud800",
        "00",
        "12",
        "2024",
        "1445",
    ]
    pieces += [
        "2567",
        "9999",
        "令和",
        "R",
        "Mar",
        " CR",
        "m",
        "هـ",
        "ش",
        "اسفند",
        "พ.ศ.",
        "ᚠ",
        "𠀀",
    ]
    rng = random.Random(0)
    for _ in range(4000):
        text = "".join(rng.choices(pieces, k=rng.randrange(9)))
        conventions = conventions_of(text_document("page", text))
        locale = rng.choice([None, None, "th_TH", "fa_IR", "ar", "zh_TW", "en_CA", "es_419"])
        for kind in ("date", "amount"):
            read = read_value(text, FieldSettings(type=kind, locale=locale), conventions)
            assert (read.value is None) == bool(read.reason), text


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "1万", "-", "- ", "$", "a", "@a.", "²", "1.1."])
def test_a_long_repetition_takes_no_long_time(piece):
    start = time.process_time()
    conventions_of(text_document("page", piece * 20_000))
    for kind in ("date", "amount"):
        for text in (piece * 20_000, piece * 32 + "x1", "1" + piece * 32 + "x"):
            read_value(text, FieldSettings(type=kind))
    assert time.process_time() - start < 3
