"""Rows read off a page by a tagger that knows nothing, and a CSV's rows placed on one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.data.rules import with_rules
from doctta_platform.documents.field_tags import joined_cells, rows_in, tag_fields
from doctta_platform.documents.tables.lines import Lines
from doctta_platform.documents.tables.reading import TableReader
from doctta_platform.specs.fields import FieldSettings, rules_of, tables_of
from support.invoices import COLUMNS, FIELDS, NEW, OWN, RULES, invoice
from support.typed_pages import typed_page, with_values

HEADING = "Description          Quantity      Price       Amount"
TONER = "Black toner                 2      30.00        60.00"
CABLE = "Cable                       5       4.00        20.00"
GLUE = "Glue                        3       1.50         4.50"
ROWS = [
    ["Black toner", "2", "30.00", "60.00"],
    ["Cable", "5", "4.00", "20.00"],
    ["Glue", "3", "1.50", "4.50"],
]


def rows_of(document):
    columns, rules = tables_of(FIELDS)["items"], rules_of(with_rules(FIELDS, RULES))
    chances = dict.fromkeys(columns, np.zeros(len(document.words)))
    rows = TableReader(Lines(document, None), columns, chances, rules).rows()
    return [
        [document.text_of_entity(row[n].entity) if n in row else None for n in columns]
        for row in rows
    ]


def page_of(*lines):
    return typed_page("\n".join(lines))


def test_subtotals_tax_and_the_total_are_no_rows():
    sums = [
        f"{key:<40}{amount:>13}"
        for key, amount in (
            ("Subtotal", "80.00"),
            ("Net", "84.50"),
            ("Tax", "16.90"),
            ("Total", "101.40"),
        )
    ]
    assert rows_of(page_of(HEADING, TONER, CABLE, sums[0], GLUE, *sums[1:])) == ROWS


def test_a_wrapped_description_stays_with_its_row_even_if_it_has_a_number():
    found = rows_of(
        page_of(HEADING, TONER, "for model 4100", CABLE, GLUE, "in tubes", "", "", "Thank you")
    )
    assert [row[0] for row in found] == ["Black toner for model 4100", "Cable", "Glue in tubes"]


def test_text_may_stand_above_its_numbers():
    found = rows_of(page_of(HEADING, "", "Recycled", TONER, "Flat grey", CABLE))
    assert [row[0] for row in found] == ["Recycled Black toner", "Flat grey Cable"]


def test_an_empty_cell_is_none_and_shifts_no_other():
    flat = "Freight                            12.00        12.00"
    assert rows_of(page_of(HEADING, TONER, flat, CABLE))[1] == ["Freight", None, "12.00", "12.00"]


def test_a_table_goes_on_over_pages_without_its_heading_or_the_sum_carried_forward():
    carried = "Carried forward                                 80.00"
    first, second = (
        page_of(HEADING, TONER, CABLE, carried, "", "Page 1 of 2"),
        page_of(HEADING, carried, GLUE),
    )
    pages = (0,) * len(first.words) + (1,) * len(second.words)
    both = replace(
        first,
        words=first.words + second.words,
        boxes=first.boxes + second.boxes,
        word_pages=pages,
        pages=first.pages * 2,
    )
    assert rows_of(both) == ROWS


def test_a_tilted_scan_has_the_same_rows():
    page = page_of(HEADING, TONER, CABLE, GLUE)
    boxes = tuple((a, b + a / 25, c, d + a / 25) for a, b, c, d in page.boxes)
    assert rows_of(replace(page, boxes=boxes)) == ROWS


@pytest.mark.parametrize("text", ["", "Dear Sir\nWe owe you 12.00 and 13.00"])
def test_a_page_without_a_table_has_no_rows(text):
    assert rows_of(typed_page(text)) == []


@given(st.sampled_from([OWN, NEW]), st.integers(0, 1000), st.randoms(use_true_random=False))
def test_every_cell_of_a_csv_is_placed_in_its_row_whatever_their_order(template, seed, rng):
    text, rows = invoice(template, seed)
    shuffled = rng.sample(rows, len(rows))
    cells = {f"items.{name}": joined_cells(row[name] for row in shuffled) for name in COLUMNS}
    tagged, unplaced = tag_fields(with_values(text, net=rows[0]["net"], **cells), FIELDS)
    assert unplaced.not_found == unplaced.ambiguous == []
    for name in COLUMNS:
        own = (one for one in tagged.entities if one.label == f"items.{name}")
        assert list(map(tagged.document.text_of_entity, own)) == [row[name] for row in rows]
    assert [one.label for one in tagged.entities].count("net") == 1


def test_a_cell_that_the_page_has_otherwise_is_counted_and_not_taught():
    cells = {
        "description": "Black toner|Cable",
        "quantity": "2|7",
        "price": "30|4",
        "amount": "60|20",
    }
    values = {f"items.{name}": cell for name, cell in cells.items()}
    tagged, unplaced = tag_fields(with_values(f"{HEADING}\n{TONER}\n{CABLE}", **values), FIELDS)
    assert [(one.field, one.value) for one in unplaced.not_found] == [("items.quantity", "7")]
    assert list(map(tagged.document.text_of_entity, tagged.doubtful)) == ["5"]


@given(st.lists(st.tuples(st.text("a| ", max_size=3), st.text("12", min_size=1, max_size=2))))
def test_stored_rows_come_back_with_their_empty_and_equal_cells(rows):
    stored = {name: joined_cells(row[n] for row in rows) for n, name in enumerate("ab")}
    assert [tuple(row.values()) for row in rows_in(stored, "ab")] == rows


def test_dates_within_a_space_of_each_other_are_two_columns_and_a_row_within_a_row_is_none():
    text = """
No From     To       Programme          Spots      Amount
1 04/24/20 04/26/20 Morning news            3      $30.00
    Week: 04/20/20 04/26/20         3     $10.00
2 04/27/20 04/27/20 Late film               1      $45.00
    Week: 04/27/20 05/03/20         1     $45.00
"""
    cells = {
        "from": ("date", "2020-04-24|2020-04-27"),
        "to": ("date", "2020-04-26|2020-04-27"),
        "programme": ("text", "Morning news|Late film"),
        "amount": ("amount", "30|45"),
    }
    fields = {
        f"ads.{n}": FieldSettings(type=kind, column=True, repeated=True)
        for n, (kind, _) in cells.items()
    }
    values = {f"ads.{name}": cell for name, (_, cell) in cells.items()}
    tagged, _ = tag_fields(with_values(text, **values), fields)
    assert list(map(tagged.document.text_of_entity, tagged.entities)) == [
        *("04/24/20", "04/26/20", "Morning news", "$30.00"),
        *("04/27/20", "04/27/20", "Late film", "$45.00"),
    ]
    assert tagged.doubtful == ()


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ("Cable 40.00, Net 40.00, VAT 8.00, Total 48.00", 1),
        ("Cable 40.00, Glue 40.00, Freight 80.00, Net 160.00, VAT 32.00, Total 192.00", 3),
        ("Cable 40.00, Glue 40.00, VAT 16.00, Total 96.00", 3),
        ("Cable 40.00, Discount \u201310.00, Net 30.00", 2),
    ],
)
def test_with_one_amount_a_row_the_later_sums_tell_a_subtotal_from_a_row(lines, count):
    """The tagger takes one line too many for a row. Only it could tell that VAT is none."""
    pairs = [one.split() for one in lines.split(", ")]
    page = page_of(*(f"{text:<30}{amount:>10}" for text, amount in pairs))
    columns = {name: FIELDS[name] for name in ("items.description", "items.amount")}
    tagged = np.arange(len(page.words)) < 2 * (count + 1)
    chances = {name: tagged * (np.arange(len(tagged)) % 2 == n) for n, name in enumerate(columns)}
    rows = TableReader(
        Lines(page, None), columns, {n: 1.0 * one for n, one in chances.items()}
    ).rows()
    assert [[page.text_of_entity(cell.entity) for cell in row.values()] for row in rows] == pairs[
        :count
    ]


def test_values_under_their_keys_are_no_row_even_if_the_tagger_says_so():
    keys = (
        "Order                    Customer                 Total",
        "PO-17                        4100                 84.50",
    )
    page = page_of(*keys, "", HEADING, TONER, CABLE, GLUE)
    columns = tables_of(FIELDS)["items"]
    in_a_row = [page.boxes[word][1] not in (0, 90) for word in range(len(page.words))]
    chances = dict.fromkeys(columns, np.array(in_a_row) / 4)
    rows = TableReader(Lines(page, None), columns, chances, familiarity=0).rows()
    assert [page.text_of_entity(row["items.amount"].entity) for row in rows] == [
        "60.00",
        "20.00",
        "4.50",
    ]
