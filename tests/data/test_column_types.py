"""The type that is suggested for a column, and what its cells prove about each other."""

import pytest

from doctta_platform.data.column_types import Convention, suggested_type

COLUMNS = {
    "amount": [
        ("Total", "879,79|1.234,50|12"),
        ("X", "1,284.50|(12.00)|n/a|-"),
        ("X", "€ 12|$1,200|15 €"),
        ("X", "EUR 12,50|1 284,00 EUR|84.20 CR|5,10-"),
        ("X", "1284.4999999999998|3"),
        ("X", "1,23,456.00"),
        ("Order total", "12800|900"),
        ("Account balance", "12.50"),
        ("Rechnungsbetrag", "120|1.300"),
        ("X", "8.7979E+02|\uff19.\uff15\uff10|#DIV/0!"),
        ("netAmount", "120"),
        ("Amount due", "45717"),
    ],
    "date": [
        ("X", "06.01.2025|25.1.25"),
        ("Invoice Date", "2025-01-06 10:30:00|2025/1/7"),
        ("X", "1/6/2025 12:00:00 AM"),
        ("X", "16. Mai 2025|Mar 3rd, 2024|01-JAN-25|5 de mayo de 2024"),
        ("Belegdatum", "20250106"),
        ("Due", "45717"),
    ],
    "text": [
        ("Invoice", "5100001|5100002"),
        ("Invoice", "2025.01|2025.02"),
        ("X", "2025.001|2025.002"),
        ("X", "20250106|20250107"),
        ("InvoiceNo", "2025-01-06"),
        ("Rechnungsnummer", "12/01/25"),
        ("X", "INV-12|INV 13.50"),
        ("X", "10115|45717|01067"),
        ("X", "10115.0|80331.0"),
        ("X", "DE89 3704 0044 0532 0130 00"),
        ("X", "+49 30 1234567|030.123.4567"),
        ("Sort code", "20-12-45"),
        ("Tax ID", "1234567"),
        ("VAT", "417220963"),
        ("Cost center", "4100|4200"),
        ("GL Account", "4000.10"),
        ("Tax year", "2024|2025"),
        ("X", "4.81726E+11"),
        ("Quantity", "1|2|3"),
        ("VAT", "19%|7%"),
        ("Address", "Flat 3, 12 May Road"),
        ("Total", "12.50|see the letter"),
        ("Total", "-"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "heading", "cells"), [(kind, *one) for kind in COLUMNS for one in COLUMNS[kind]]
)
def test_dates_and_amounts_are_suggested_but_no_identifier_is(kind, heading, cells):
    assert suggested_type(heading, cells.split("|")) == kind


@pytest.mark.parametrize(
    ("kind", "cells", "settled"),
    [
        ("date", "06/01/2025|25/01/2025", "2025-01-06|25/01/2025"),
        ("date", "6/1/25|1/25/25", "2025-06-01|1/25/25"),
        ("date", "06/01/2025|07/01/2025", None),
        ("date", "06/01/2025|25/01/2025|01/25/2025", None),
        ("date", "06/01/2025|25.01.2025", None),
        ("amount", "1.234 €|1,234|9,50|1.234,50", "1234 €|1,2340|9,50|1.234,50"),
        ("amount", "-1,234|9.50|1,234,567", "-1234|9.50|1,234,567"),
        ("amount", "1.234|9,50|9.50", None),
    ],
)
def test_a_cell_that_reads_two_ways_is_settled_only_by_a_column_that_agrees(kind, cells, settled):
    convention = Convention.of(kind, cells.split("|"))
    assert "|".join(map(convention.settle, cells.split("|"))) == (settled or cells)
