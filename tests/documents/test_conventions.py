"""A document's locale and currency, as its own words show them."""

import pytest

from doctta_platform.documents.text import text_document
from doctta_platform.documents.values import as_json, conventions_of, read_value, readings
from doctta_platform.specs.fields import FieldSettings
from support.forms import document_of

APRIL, OCTOBER = "2025-04-10", "2025-10-04"


def read_on(page, text, declared, beside=()):
    conventions = conventions_of(document_of(f"{page} | {text}".split()))
    return read_value(text, FieldSettings.model_validate(declared), conventions, beside)


@pytest.mark.parametrize(
    ("page", "text", "value"),
    [
        ("Rechnung", "06.01.2025", "2025-01-06"),
        ("Summe 1.284,50 €", "06.01.25", "2025-01-06"),
        ("Rechnung Betrag USD 12.00", "06.01.2025", "2025-01-06"),
        ("Invoice Total $1,284.50", "04/10/2025", APRIL),
        ("Invoice Total USD 1,284.50", "04/10/2025", APRIL),
        ("Date Total $1,284.50", "04/10/2025", APRIL),
        ("Datum Total 12,50 EUR", "04.10.25", OCTOBER),
        ("Acme Inc. Austin, TX 78701", "04/10/2025", APRIL),
        ("Invoice Total £1,284.50", "04/10/2025", OCTOBER),
        ("Invoice Total €1,284.50", "04/10/2025", OCTOBER),
        ("Invoice Total 1.284,50", "04/10/2025", OCTOBER),
        ("Tax invoice ABN 51 824 753 556 Total $84.20", "04/10/2025", OCTOBER),
        ("Invoice pay@acme.co.nz Total $84.20", "04/10/2025", OCTOBER),
        ("Invoice Total RM 9.00", "04/10/2025", OCTOBER),
        ("Invoice Total ₹1,20,000.00", "04/10/2025", OCTOBER),
        ("Facture Montant TTC", "04/10/2025", OCTOBER),
        ("Factura Fecha Importe $1,284.50", "04/10/2025", OCTOBER),
        ("Invoice Total $84.20 Due 25/10/2025", "04/10/2025", OCTOBER),
        ("Invoice Total £84.20 Due 04/25/25", "04/10/2025", APRIL),
        ("Issued April 10, 2025", "04/10/2025", APRIL),
        ("Issued 2025-10-04", "04/10/2025", OCTOBER),
        ("Invoice £84.20 Sort code 12-25-34", "04/10/2025", OCTOBER),
        ("請求書 合計 ¥12,800", "25/04/10", APRIL),
        ("Faktura Belopp 120,00 kr", "25-04-10", APRIL),
        ("Due 2025/05/10", "25/04/10", APRIL),
        ("ใบเสร็จ วันที่", "10/04/2568", APRIL),
        ("統一發票 NT$1,200", "114/04/10", APRIL),
        ("Faktura Razem Kwota", "3 listopada 2024", "2024-11-03"),
    ],
)
def test_a_date_is_read_by_the_rest_of_its_document(page, text, value):
    assert as_json(read_on(page, text, "date").value) == value


@pytest.mark.parametrize(
    ("page", "why"),
    [
        ("Invoice Total 1,284.50", "nothing says"),
        ("Tax invoice GST Total $84.20", "nothing says"),
        ("Sent 25/10/2025 Due 10/25/2025 Total $84.20", "conflicts"),
        ("Invoice Marlow SL7 2QX Total USD 84.20", "conflicts"),
        ("Invoice Marlow SL7 2QX Total $84.20", "conflicts"),
        ("Invoice Total $84.20 or €80.00", "conflicts"),
        ("Rechnung Betrag USD 84.20", "conflicts"),
        ("Invoice Toronto ON M5V 2T6 Total $84.20", "conflicts"),
    ],
)
def test_a_date_stays_null_where_evidence_conflicts_or_is_absent(page, why):
    read = read_on(page, "04/10/2025", "date")
    assert read.value is None
    assert why in read.reason


def test_a_declared_locale_outranks_the_document():
    assert (
        as_json(read_on("Total $5.00 Due 04/25/2025", "04/10/2025", "date, en_GB").value) == OCTOBER
    )
    assert read_on("Total 1,284.50", "1.234", "amount, de_DE").value == 1234


@pytest.mark.parametrize(
    ("page", "text", "value"),
    [
        ("Netto 879,79", "1.234", 1234),
        ("Net 879.79", "1.234", 1.234),
        ("Net 879.79 on 06.01.2025", "1,234", 1234),
        ("Rechnung vom 06.01.2025", "1.234 €", 1234),
        ("Rechnung CHF", "1.234", 1.234),
        ("Invoice", "$1,234", 1234),
        ("Invoice", "£1,234", 1234),
        ("Invoice", "€1,234", None),
        ("Net 879.79 Tax 12,50", "1.234", None),
        ("請求書 合計", "12,800-", 12800),
    ],
)
def test_an_amount_is_read_by_the_rest_of_its_document(page, text, value):
    assert as_json(read_on(page, text, "amount").value) == value


@pytest.mark.parametrize(
    ("page", "text", "currency"),
    [
        ("", "12,50 €", "EUR"),
        ("", "EUR12,50", "EUR"),
        ("", "US$12.50", "USD"),
        ("", "R$ 12,50", "BRL"),
        ("", "$12.50 CAD", "CAD"),
        ("", "12万円", "JPY"),
        ("", "12,50 zł", "PLN"),
        ("", "RM9.00", "MYR"),
        ("Net £10.00", "€12.50", "EUR"),
        ("Net £10.00", "12.50", "GBP"),
        ("All amounts in NZD", "$12.50", "NZD"),
        ("Currency: CAD", "12.50", "CAD"),
        ("Austin, TX 78701 Net $10.00", "12.50", "USD"),
        ("Kvitto Belopp", "12,50 kr", "SEK"),
        ("请付款 发票 金额", "¥12.50", "CNY"),
        ("Invoice", "$12.50", None),
        ("Faktura", "12,50 kr", None),
        ("Austin, TX 78701 Sydney NSW 2000", "$12.50", None),
        ("Net £10.00 or €11.00", "12.50", None),
        ("Rechnung", "12,50", None),
        ("RED PEN 2.50", "12.50", None),
        ("Acme Sdn BHD 789417 Total (RM)", "12.50", "MYR"),
        ("Austin, TX 78701 Dept AUD", "$12.50", "USD"),
    ],
)
def test_an_amounts_currency_is_its_own_or_the_documents_only_one(page, text, currency):
    assert read_on(page, text, "amount").currency == currency


def test_a_word_beside_an_amount_or_a_declared_locale_tells_its_currency():
    assert read_on("£10.00 €11.00", "12.50", "amount", ("Total", "EUR")).currency == "EUR"
    assert read_on("£10.00 €11.00", "12.50", "amount", ("GBP", "EUR")).currency is None
    assert read_on("", "$12.50", "amount, en_NZ").currency == "NZD"
    assert read_on("", "12.50", "amount, en_NZ").currency is None


def test_plain_text_is_evidence_too_and_rules_a_reading_out():
    conventions = conventions_of(text_document("letter", "Sent on 25/10/2025."))
    found = readings("04/10/2025", FieldSettings(type="date"), conventions)
    assert list(map(as_json, found)) == [OCTOBER]


@pytest.mark.parametrize(
    ("page", "text", "kind"),
    [
        ("Invoice Total USD 120.00", "04.10.2025", "date"),
        ("Rechnung Lieferung 10.30 Uhr Betrag", "1.234 €", "amount"),
    ],
)
def test_one_sign_against_another_decides_nothing(page, text, kind):
    read = read_on(page, text, kind)
    assert read.value is None
    assert "conflicts" in read.reason
