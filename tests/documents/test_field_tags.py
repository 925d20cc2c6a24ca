"""Where a CSV's values are tagged, and where they are left in doubt."""

import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctta_platform.documents.document import LabelledDocument, Page
from doctta_platform.documents.field_tags import Missing, Placer
from doctta_platform.documents.text import text_document
from doctta_platform.documents.word_parts import WordParts, cuts_that_free
from doctta_platform.specs.fields import FieldSettings
from support.typed_pages import typed_page, with_values

AMOUNTS = "amount, repeated, de_DE"


def placed(*documents, **declared):
    """The first of them, and what was not placed on it."""
    fields = {name: FieldSettings.model_validate(one) for name, one in declared.items()}
    return Placer(fields, documents).place(documents[0])


def texts(labelled, entities=None):
    found = labelled.entities if entities is None else entities
    return [(one.label, labelled.document.text_of_entity(one)) for one in found]


def spots(labelled, label):
    """The line and the column of each of the label's entities, in characters from 0."""
    boxes = (labelled.document.boxes[e.words[0]] for e in labelled.entities if e.label == label)
    return [(top // 30, left // 10) for left, top, *_ in boxes]


def invoice(*lines, name="page", columns=("count", "each", "sum", "before_tax")):
    """In German, with a CSV in English, so that no heading is a column's name."""

    def german(cents):
        return f"{cents / 100:.2f}".replace(".", ",")

    net = sum(count * price for count, price in lines)
    text = f"{'Pos':<10}{'Menge':<10}{'Preis':<10}Betrag\n"
    for number, (count, price) in enumerate(lines, start=1):
        text += f"{number:<10}{count:<10}{german(price):<10}{german(count * price)}\n"
    text += f"{'':<14}{'Nettobetrag':<16}{german(net)}"
    cells = {
        "count": [str(count) for count, _ in lines],
        "each": [f"{price / 100:.2f}" for _, price in lines],
        "sum": [f"{count * price / 100:.2f}" for count, price in lines],
        "before_tax": [f"{net / 100:.2f}"],
    }
    return with_values(text, name, **{n: "|".join(dict.fromkeys(cells[n])) for n in columns})


TYPES = {"count": AMOUNTS, "each": AMOUNTS, "sum": AMOUNTS, "before_tax": "amount, de_DE"}
OTHERS = [[(2, 1050), (5, 733)], [(4, 1999), (7, 120), (6, 4501)], [(9, 315), (8, 8800)]]


def others(**options):
    return [invoice(*lines, name=f"other-{n}", **options) for n, lines in enumerate(OTHERS)]


def test_at_a_quantity_of_one_the_other_rows_tell_the_unit_price_from_the_amount():
    found, unplaced = placed(invoice((1, 30816), (3, 2050), (1, 999)), **TYPES)
    assert spots(found, "count") == [(1, 10), (2, 10), (3, 10)]
    assert spots(found, "each") == [(1, 20), (2, 20), (3, 20)]
    assert spots(found, "sum") == [(1, 30), (2, 30), (3, 30)]
    assert not unplaced.ambiguous


def test_an_amount_is_not_also_tagged_on_a_unit_price_that_the_csv_lacks():
    found, _ = placed(invoice((1, 30816), columns=["sum"]), *others(columns=["sum"]), sum=AMOUNTS)
    assert spots(found, "sum") == [(1, 30)]


def test_on_an_invoice_of_one_line_the_row_has_the_amount_and_the_net_stands_beneath():
    found, _ = placed(invoice((3, 24644)), **TYPES)
    assert (spots(found, "sum"), spots(found, "before_tax")) == ([(1, 30)], [(2, 30)])


def test_similar_documents_settle_what_one_alone_leaves_ambiguous():
    alone, unplaced = placed(invoice((1, 30816)), **TYPES)
    assert {one.field for one in unplaced.ambiguous} == {"count", "each", "sum"}
    assert {alone.document.words[w] for e in alone.doubtful for w in e.words} == {"1", "308,16"}

    found, unplaced = placed(invoice((1, 30816)), *others(), **TYPES)
    assert [spots(found, name) for name in TYPES] == [[(1, 10)], [(1, 20)], [(1, 30)], [(2, 30)]]
    assert not unplaced.ambiguous


def test_headings_tell_two_columns_apart_on_a_lone_page():
    text = "Qty     Unit price     Amount\n1       308.16         308.16"
    found, _ = placed(with_values(text, amount="308.16", unitPrice="308.16", quantity="1"))
    assert [spots(found, n) for n in ("quantity", "unitPrice", "amount")] == [
        [(1, 0)],
        [(1, 8)],
        [(1, 23)],
    ]


def test_a_short_number_goes_to_its_key_and_without_one_is_ambiguous():
    text = "Page 12\nCustomer no. 12"
    assert spots(placed(with_values(text, customer="12"))[0], "customer") == [(1, 13)]
    found, unplaced = placed(with_values(text, debtor="12"))
    assert (found.entities, unplaced.ambiguous) == ((), [Missing("page", "debtor", "12")])
    assert len(found.doubtful) == 2


@pytest.mark.parametrize("gap", [" ", "      "])
@pytest.mark.parametrize("year", ["2025", "2026"])
def test_a_date_is_never_made_of_the_ends_of_two(gap, year):
    page = with_values(f"16. Mai 2025{gap}1. Juni {year}", due="2025-06-01")
    found, _ = placed(page, due="date, de_DE")
    assert texts(found) == [("due", "1. Juni 2025")] * (year == "2025")


@pytest.mark.parametrize(
    ("text", "value", "declared"),
    [
        ("3      246,44", "3246.44", "amount, fr_FR"),
        ("Harrow          Bakery", "Harrow Bakery", "text"),
        ("4081          7725", "40817725", "text"),
        ("Sold by          Harrow\nBakery          Leeds", "Harrow Bakery", "text"),
    ],
)
def test_no_value_runs_across_two_cells(text, value, declared):
    found, unplaced = placed(with_values(text, x=value), x=declared)
    assert (found.entities, len(unplaced.not_found)) == ((), 1)


COLUMNS = """
Bill to                     Ship to
Harrow Bakery               Dock Seven Stores
18 Linden Road              402 Canal Street
Marlow SL7 2QX              Leeds LS9 8AB
"""


def test_a_block_beside_another_is_one_entity_whose_later_lines_go_on_with_inside_tags():
    found, _ = placed(with_values(COLUMNS, address="Harrow Bakery, 18 Linden Road, Marlow SL7 2QX"))
    assert texts(found) == [("address", "Harrow Bakery 18 Linden Road Marlow SL7 2QX")]
    assert "".join(tag[0] for tag in found.tags) == "OOOO" + "BIOOO" + "IIIOOO" + "IIIOOO"


def test_both_blocks_are_found_with_a_letter_misread():
    values = {"to": "Dock Seven Stores 402 Canal Streel Leeds LS9 8AB", "town": "Marlow"}
    assert texts(placed(with_values(COLUMNS, **values))[0]) == [
        ("to", "Dock Seven Stores 402 Canal Street Leeds LS9 8AB"),
        ("town", "Marlow"),
    ]


@pytest.mark.parametrize(
    ("text", "value", "declared", "expected"),
    [
        ("Order:PO-7731;", "PO-7731", "text", "PO-7731"),
        ("Rechnung Nr.40817", "40817", "text", "40817"),
        ("Kunde40817", "40817", "text", "40817"),
        ("Supplier:Harrow Bakery,Marlow", "Harrow Bakery", "text", "Harrow Bakery"),
        ("(Talwind Inc.)", "Talwind Inc.", "text", "Talwind Inc."),
        ("請求先株式会社青空", "株式会社青空", "text", "株式会社青空"),
        ("Total:$1,284.50", "1284.5", "amount", "$1,284.50"),
        ("Summe=1.284,50EUR", "1284.5", "amount", "1.284,50EUR"),
        ("Balance:-84.20", "-84.2", "amount", "-84.20"),
        ("Balance:-84.20", "84.2", "amount", None),
        ("3x12.50", "12.5", "amount", "12.50"),
        ("合計12,800円", "12800", "amount", "12,800円"),
        ("Date:14 March 2025,", "2025-03-14", "date", "14 March 2025"),
        ("01/03/2025-31/03/2025", "2025-03-31", "date", "31/03/2025"),
        ("Issued 14/03/2025", "2025", "text", None),
        ("Issued 14 March 2025", "14", "amount", None),
        ("At 10:42", "42", "text", None),
        ("Ref 408170", "40817", "text", None),
    ],
)
def test_a_glued_value_is_found_without_the_other_text(text, value, declared, expected):
    found, _ = placed(with_values(text, x=value), x=declared)
    assert texts(found) == [("x", expected)] * bool(expected)


@pytest.mark.parametrize(
    ("text", "cell", "declared", "expected"),
    [
        ("Sum 75.00\nRef 0075", "75", "text", "0075"),
        ("Sum 75.00\nRef 0075", "75", "amount", "75.00"),
        ("Zip 01067", "1067.0", "text", "01067"),
        ("Sum 0,30", "0,30000000000000004", "amount", "0,30"),
        ("Sum 214.08", "214.083333333", "amount", "214.08"),
        ("Ref 4817 2635 4091", "4,81726E+11", "text", "4817 2635 4091"),
        ("Ref 481727354091", "4.81726E+11", "text", None),
        ("Card 4817263540911238", "4817263540911230", "text", "4817263540911238"),
    ],
)
def test_a_number_that_a_spreadsheet_mangled_is_found(text, cell, declared, expected):
    found, _ = placed(with_values(text, x=cell), x=declared)
    assert texts(found) == [("x", expected)] * bool(expected)


def test_two_numbers_that_round_to_one_cell_are_ambiguous():
    found, unplaced = placed(with_values("From 481726354091\nTo 481726111111", x="4.81726E+11"))
    assert (found.entities, len(unplaced.ambiguous), len(found.doubtful)) == ((), 1, 2)


def test_the_documents_other_dates_say_which_of_two_is_meant():
    page = with_values("Sent 25/03/2024\nFirst 02/01/2024\nThen 01/02/2024", day="2024-02-01")
    assert texts(placed(page, day="date")[0]) == [("day", "01/02/2024")]


def doubted(labelled):
    return {labelled.document.words[word] for one in labelled.doubtful for word in one.words}


def test_the_likely_words_of_a_value_that_was_not_found_are_in_doubt():
    misread = with_values("Paid 90.00\nSum 1,264.50", x="1284.5")
    assert doubted(placed(misread, x="amount")[0]) == {"1,264.50"}
    named = with_values("Buyer: Harrow\nSupplier: T@!w;d", supplier="Talwind Papier")
    assert doubted(placed(named)[0]) == {"T@!w;d"}


def test_they_are_also_where_similar_documents_have_the_value():
    names = {"T@!w;d": "Talwind", "Quillmere": "Quillmere", "Fenwick": "Fenwick", "Orla": "Orla"}
    pages = [with_values(f"Von: {a}\nAn: Harrow", a, supplier=b) for a, b in names.items()]
    found, unplaced = placed(*pages)
    assert (doubted(found), len(unplaced.not_found)) == ({"T@!w;d"}, 1)


PIECES = ["12", "1.5", "03", "2024", "May", "Acme", "/", "-", ":", ",", "€", "é", "円", " ", "\n"]
SCRAPS = st.lists(st.sampled_from([*PIECES, "    ", "²", "٣", "E+11"]), max_size=25).map("".join)


@settings(max_examples=150, deadline=None)
@given(SCRAPS, st.data(), st.booleans())
def test_on_any_page_values_share_no_character_and_their_cuts_free_them(text, data, plain):
    document = text_document("page", text) if plain else typed_page(text)
    if not plain:
        # Any size of page gives boxes that do not add up exactly.
        sides = st.floats(1, 5000)
        document = replace(document, pages=(Page(data.draw(sides), data.draw(sides)),))
    cells = {name: text[data.draw(st.slices(len(text)))].strip() for name in "abc"}
    labelled = LabelledDocument(document, ("O",) * len(document.words), fields=cells)
    found, _ = placed(labelled, a="text", b="amount, repeated", c="date")
    cuts = {cut for one in found.entities for cut in cuts_that_free(one, document)}
    parts = WordParts.of(document, cuts)
    in_parts = parts.labelled_as(found).entities
    assert [parts.in_words(one) for one in in_parts] == list(found.entities)
    every = [part for one in in_parts for part in one.words]
    assert len(every) == len(set(every))


def test_ten_times_the_documents_take_about_ten_times_as_long():
    def seconds(count):
        pages = [invoice((2, 100 + n), (1, 7000 + n), name=str(n)) for n in range(count)]
        fields = {name: FieldSettings.model_validate(one) for name, one in TYPES.items()}
        started = time.process_time()
        list(map(Placer(fields, pages).place, pages))
        return time.process_time() - started

    assert seconds(300) < 30 * seconds(30)


@pytest.mark.parametrize(
    ("text", "cell", "declared", "expected"),
    [
        ("Due (120.00)", "-120", "amount", "(120.00)"),
        ("Due ($1,120.00)", "-1120", "amount", "($1,120.00)"),
        ("Due (120,00 €)", "-120", "amount", "(120,00 €)"),
        ("Invoice RE-2025-100", "100.00", "amount", None),
        ("Invoice 2024/0017", "17,00", "amount", None),
        ("Sub-total:100", "100.00", "amount", "100"),
        ("Tax 0.00", "#DIV/0!", "amount", None),
        ("Order N/A", "#N/A", "text", None),
        # Spreadsheets count 2024-01-01 as day 45292, and 15 March is 74 days on.
        ("Date 15.03.2024", "45366,60417", "date", "15.03.2024"),
        ("Date 15.03.2024", "20240315.0", "date", "15.03.2024"),
        ("Date 5 March 2024", "5032024", "date", "5 March 2024"),
        ("Date 15.03.2024", "2024-03-15T00:00:00Z", "text", "15.03.2024"),
    ],
)
def test_a_cell_is_tagged_whole_and_only_as_what_it_means(text, cell, declared, expected):
    found, _ = placed(with_values(text, x=cell), x=declared)
    assert texts(found) == [("x", expected)] * bool(expected)


def test_a_cell_that_reads_as_either_of_two_dates_goes_by_its_key_or_is_ambiguous():
    text = "Issued March 4, 2025\nDue April 3, 2025"
    found, _ = placed(with_values(text, issued="03/04/2025", due="04/03/2025"))
    assert texts(found) == [("issued", "March 4, 2025"), ("due", "April 3, 2025")]
    found, unplaced = placed(with_values(text, x="03/04/2025"), x="date")
    assert (found.entities, len(unplaced.ambiguous)) == ((), 1)
