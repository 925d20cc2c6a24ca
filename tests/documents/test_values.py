"""Normalising dates and amounts, and finding a CSV's values among a page's words."""

from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Missing, tag_fields
from doctta_platform.documents.text import text_document
from doctta_platform.documents.values import as_json, normalise
from doctta_platform.specs.fields import FieldSettings
from support.forms import document_of

LOCALES = [
    "en_US",
    "en_GB",
    "en_IN",
    "de_DE",
    "de_CH",
    "fr_FR",
    "es_ES",
    "pt_BR",
    "nl_NL",
    "pl_PL",
    "sv_SE",
    "ru_RU",
    "ja_JP",
]


def field(short):
    return FieldSettings.model_validate(short)


@pytest.mark.parametrize(
    ("text", "declared", "value"),
    [
        ("1.234,50", "amount", 1234.5),
        ("$1,234.50", "amount, de_DE", 1234.5),
        ("1.234", "amount, de_DE", 1234),
        ("1.234", "amount, en-us", 1.234),
        ("1.234", "amount", None),
        ("0,125", "amount", 0.125),
        ("RM9.00", "amount", 9),
        ("(12.50)", "amount", -12.5),
        ("12,50-", "amount", -12.5),
        ("12,- €", "amount", 12),
        ("Total - 12.50", "amount", 12.5),
        ("Sub-Tot 12.50 - paid", "amount", 12.5),
        ("- EUR 12,50", "amount", -12.5),
        ("Credit: -$12.50", "amount", -12.5),
        ("1.2 million", "amount", 1200000),
        ("12 kr", "amount", 12),
        ("$.99", "amount", 0.99),
        ("1,23,4", "amount", None),
        ("3 x 4", "amount", None),
        ("N/A", "amount", None),
        ("01/02/2024", "date, en_US", "2024-01-02"),
        ("01/02/2024", "date, en_GB", "2024-02-01"),
        ("01/02/2024", "date", None),
        ("13/02/24", "date", "2024-02-13"),
        ("2024-02-01T10:00:00Z", "date, en_US", "2024-02-01"),
        ("1. März 2024", "date", "2024-03-01"),
        ("Sept. 3rd, 1998", "date", "1998-09-03"),
        ("01-FEB-98", "date", "1998-02-01"),
        ("31.02.2024", "date", None),
        ("  007\n Ltd", "text", "007 Ltd"),
    ],
)
def test_a_value_is_normalised_or_null_where_only_a_guess_could_say(text, declared, value):
    assert as_json(normalise(text, field(declared))) == value


@pytest.mark.parametrize("locale", LOCALES)
@given(cents=st.integers(-(10**11), 10**11), day=st.dates(date(1970, 1, 1), date(2060, 1, 1)))
def test_what_a_locale_writes_is_read_back(locale, cents, day):
    amount = Decimal(cents) / 100
    assert (
        normalise(format_currency(amount, "EUR", locale=locale), field(f"amount,{locale}"))
        == amount
    )
    for style in ("short", "medium", "long", "full"):
        assert normalise(format_date(day, style, locale), field(f"date,{locale}")) == day


def tagged(document, values, **declared):
    labelled = LabelledDocument(document, ("O",) * len(document.words), fields=values)
    found, unplaced = tag_fields(labelled, {name: field(one) for name, one in declared.items()})
    entities = [(one.label, one.words, document.text_of_entity(one)) for one in found.entities]
    return entities, unplaced.not_found


@pytest.mark.parametrize("declared", [{}, {"total": "amount, de_DE", "date": "date, de_DE"}])
def test_a_csvs_values_are_found_however_the_page_writes_them(declared):
    page = document_of(
        [
            "Subtotal",
            "1.037,39",
            "am",
            "1.",
            "März",
            "2024",
            "Total",
            "1.234,50",
            "€",
            "ACME",
            "Gmb",
            "H",
        ]
    )
    values = {
        "total": "1234.5",
        "date": "2024-03-01",
        "name": "Acme GmbH",
        "tax": "1234.6",
        "po": "",
    }
    assert tagged(page, values, **declared) == (
        [
            ("date", (3, 4, 5), "1. März 2024"),
            ("total", (7,), "1.234,50"),
            ("name", (9, 10, 11), "ACME Gmb H"),
        ],
        [Missing("page", "tax", "1234.6")],
    )


@pytest.mark.parametrize(
    "cell", ["1.2345E+03", "1\u00a0234,50", "\uff11234.5", "45366", "Mar 15, 2024", "15-Mar-24"]
)
def test_a_value_that_a_spreadsheet_rewrote_is_still_found(cell):
    found, missing = tagged(
        document_of(["Due", "03/25/2024", "03/15/2024", "1,234.50"]), {"x": cell}
    )
    assert (found[0][1], missing) == ((3,) if "234" in cell else (2,), [])


def test_each_copy_of_a_value_is_tagged_unless_a_key_or_another_field_singles_one_out():
    text = "2 x 9.50 Net 9.50 Total 9.50 Items 2"
    page = document_of(text.split())

    def places(values, **declared):
        return [(label, words[0]) for label, words, _ in tagged(page, values, **declared)[0]]

    assert places({"sum": "9.5"}) == [("sum", 2), ("sum", 4), ("sum", 6)]
    assert places({"total": "9.5"}) == [("total", 6)]
    assert places({"total": "9.5"}, total="amount, repeated") == [("total", 6)]
    assert places({"total": "9.5", "net": "9.5"}) == [("net", 4), ("total", 6)]
    assert places({"items": "2"}) == [("items", 8)]


def test_the_locale_decides_which_date_on_the_page_is_meant():
    page = document_of(["01/02/2024", "02/01/2024"])
    assert tagged(page, {"due": "2024-02-01"}, due="date, en_US")[0][0][1] == (1,)
    assert tagged(page, {"due": "2024-02-01"}, due="date, en_GB")[0][0][1] == (0,)


def test_a_part_of_a_number_in_plain_text_is_no_value():
    text = text_document("letter", "Pay 1,234.50 now, or 50 later and 1,234 after.")
    found, _ = tagged(text, {"sum": "1234.5|50|1234"}, sum="amount, en_US")
    assert [(words[0], spelt) for _, words, spelt in found] == [
        (1, "1,234.50"),
        (9, "50"),
        (12, "1,234"),
    ]


def test_a_code_keeps_its_zeros():
    assert tagged(document_of(["7", "007"]), {"agent": "007"})[0] == [("agent", (1,), "007")]


@pytest.mark.parametrize(
    ("value", "declared", "page", "found"),
    [
        ("03.05.2024", "date, de_DE", "05.03.2024", None),
        ("INV-2024-0099", "text", "INV-2024-0017", None),
        ("INV-2024-0099", "text", "INV-2O24-0099", "INV-2O24-0099"),
        ("19.00", "amount", "19% 19.00", "19.00"),
        ("12345", "text", "INV-12345", "12345"),
        ("12", "text", "12.50", None),
    ],
)
def test_a_value_is_not_taken_for_a_similar_one(value, declared, page, found):
    entities, _ = tagged(document_of(page.split()), {"x": value}, x=declared)
    assert [spelt for *_, spelt in entities] == [found] * bool(found)
