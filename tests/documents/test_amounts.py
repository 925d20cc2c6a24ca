"""An amount's sign, size and digits."""

# ruff: noqa: RUF001

import pytest

from doctta_platform.documents.values import as_json, read_value
from doctta_platform.specs.fields import FieldSettings

POSITIVE = [
    ("(USD) 120.00 (net)", None, 120), ("Total -- 12.50", None, 12.5),
    ("Total --12.50", None, 12.5), ("Total-----12.50", None, 12.5), ("Total—12.50", None, 12.5),
    ("Total – $12.50", None, 12.5), ("Total - EUR 12,50", None, 12.5), ("Total:- 500", None, 500),
    ("Total (net) 12.50 (paid)", None, 12.5), ("(incl. tax 12.50)", None, 12.5),
    ("12.50 - VAT", None, 12.5), ("12.50 ----", None, 12.5), ("84.20 DR", None, 84.2),
    ("Fr. 12.-", None, 12), ("CHF 1'250.–", None, 1250), ("12,--", None, 12),
    ("1.200,- €", None, 1200), ("Rs. 500/-", None, 500), ("KSh 1,500/=", None, 1500),
    ("¥12,800-", None, 12800), ("￥１２，８００－", None, 12800), ("12,800円―", None, 12800),
    ("¥12,800ー", None, 12800), ("12,800-", "ja_JP", 12800), ("¥12,800.-", "ja_JP", 12800),
    ("Credit limit 500", None, 500), ("12.50 Crown", None, 12.5), ("+12.50", None, 12.5),
    ("E-Mail 12.50", None, 12.5), ("Sub-total 12.50", None, 12.5), ("-0.00", None, 0),
]  # fmt: skip
NEGATIVE = [
    *((f"{dash}310.75", None, -310.75) for dash in "-‐‑‒–—−﹣－\u00ad"),
    *((f"310.75{dash}", None, -310.75) for dash in "-‐‑‒–−"),
    ("$84.20 CR", "en_NZ", -84.2), ("84.20CR", None, -84.2), ("84.20 Cr.", None, -84.2),
    ("CR $84.20", None, -84.2), ("84.20 (cr)", None, -84.2), ("£84.20 in credit", None, -84.2),
    ("₹5,000.00 Cr", None, -5000), ("12,50 €-", None, -12.5), ("12,50- EUR", None, -12.5),
    ("$-12.50", None, -12.5), ("€ - 12,50", None, -12.5), ("Total: - 12.50", None, -12.5),
    ("Total -12.50", None, -12.5), ("Total − 12.50", None, -12.5), ("CHF-12.50", None, -12.5),
    ("Total - -12.50", None, -12.5), ("Total -- -12.50", None, -12.5),
    ("$(12.50)", None, -12.5), ("(USD 12.50)", None, -12.5), ("(12,50 €)", None, -12.5),
    ("Total (net) (12.50)", None, -12.5), ("(-) 12.50", None, -12.5), ("<12.50>", None, -12.5),
    ("▲1,200", "ja_JP", -1200), ("△¥1,200", None, -1200), ("¥▲1,200", None, -1200),
    ("-¥1,200-", "ja_JP", -1200), ("-12,-", None, -12), ("\u200f-12.50\u00a0₪", None, -12.5),
    ("($1.2m)", None, -1_200_000), ("▲12万円", None, -120_000), ("-Rs. 50", None, -50),
]  # fmt: skip
SCALED = [
    ("12万円", "ja_JP", 120_000), ("1.5万", None, 15_000), ("1億2,345万6,789円", None, 123_456_789),
    ("3千万円", None, 30_000_000), ("1,200千円", None, 1_200_000), ("5百万円", None, 5_000_000),
    ("2.5亿元", None, 250_000_000), ("3만 5천원", None, 35_000),
    ("1억 2천만 원", None, 120_000_000),
    ("$12k", None, 12_000), ("12 k€", None, 12_000), ("£1.2m", None, 1_200_000),
    ("$3.4B", None, 3_400_000_000), ("€2bn", None, 2_000_000_000), ("$5MM", None, 5_000_000),
    ("1,5 Mio. €", None, 1_500_000), ("2 Mrd. EUR", None, 2_000_000_000), ("12 Tsd.", None, 12_000),
    ("TEUR 250", None, 250_000), ("250 T€", None, 250_000), ("250 TEUR", None, 250_000),
    ("3 Millionen", None, 3_000_000), ("2 billion", None, 2e9), ("2 Billionen", "de_DE", 2e12),
    ("1 Billion", "de_DE", 1e12), ("R$ 5 mil", "pt_BR", 5000), ("2 mil millones", "es_ES", 2e9),
    ("1,2 млн руб.", None, 1_200_000), ("15 тыс. ₽", None, 15_000), ("3 mln zł", None, 3e6),
    ("Rs 2.5 lakh", None, 250_000), ("₹1.2 Cr", None, 12_000_000), ("3 crores", None, 3e7),
    ("Rp 5 juta", None, 5e6), ("50¢", None, 0.5), ("75p", None, 0.75), ("12 Kč", None, 12),
    ("1,99 B", None, 1.99), ("9.00 T", None, 9), ("12.50 pcs", None, 12.5),
    ("₹12.5L", None, 1_250_000), ("1,25 M€", None, 1_250_000), ("$1.25M", None, 1_250_000),
]  # fmt: skip
WRITTEN = [
    ("3 352,96 €", None, 3352.96), ("3\u202f352,96", None, 3352.96), ("1’234.50", None, 1234.5),
    ("₹12,34,567.00", None, 1_234_567), ("1,23,456", None, 123_456), ("١٬٢٣٤٫٥٠", None, 1234.5),
    ("۱۲۳۴", None, 1234), ("१,२३४.५०", None, 1234.5), ("๑๒๓.๕๐ บาท", None, 123.5),
    ("12€50", None, 12.5), ("$35⁹⁹", None, 35.99), ("120.00¹", None, 120), ("S/.50", None, 50),
    ("¥1,234", None, 1234), ("1.234 ₫", None, 1234),
]  # fmt: skip
DOUBTFUL = [
    "Total-12.50", "(12.50", "12.50)", "— 12.50", "▼12.50", "12 m", "5 mil", "1万5", "万",
    "12 (in thousands)", "₹84.20 Cr", "1.234", "10-12", "1½", "1万2億",
    "12 mm", "RM 5.00 M", "12.50 bin", "10 ct", "l2.50", "1OO", "O.50", "I,200.00", "12.OO",
    "#DIV/0!", "#¡DIV/0!", "Err:502",
]  # fmt: skip
CASES = POSITIVE + NEGATIVE + SCALED + WRITTEN


@pytest.mark.parametrize(("text", "locale", "value"), CASES)
def test_an_amount_is_read_with_its_sign_and_size(text, locale, value):
    read = read_value(text, FieldSettings(type="amount", locale=locale))
    assert (as_json(read.value), read.reason) == (value, None)


@pytest.mark.parametrize("text", DOUBTFUL)
def test_a_doubtful_amount_is_null_with_a_reason(text):
    read = read_value(text, FieldSettings(type="amount"))
    assert read.value is None
    assert read.reason


def test_a_locale_does_not_settle_a_doubtful_sign():
    assert read_value("Total-12.50", FieldSettings(type="amount", locale="en_US")).value is None
