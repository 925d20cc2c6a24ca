"""Tables of values as programs export them."""

import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from doctta_platform.errors import UserError
from doctta_platform.readers.source import Source
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.readers.tables.field_table import read_field_tables

FILES = ["in/1.pdf", "in/2.pdf"]


def rows_of(file, **choices):
    """Each document's values, under the name that the table gives it."""
    tables = read_field_tables(Source(file), FILES, ColumnChoices(**choices))
    return [{one.written_names[key]: row for key, row in one.rows.items()} for one in tables]


@pytest.mark.parametrize(
    ("content", "name", "values"),
    [
        ("Total;Attachment\n879,79;scan/1.pdf\n", "scan/1.pdf", {"Total": "879,79"}),
        ("Total\tBeleg\n879,79\tC:\\scan\\1.PDF\n", "C:\\scan\\1.PDF", {"Total": "879,79"}),
        ("Total|Beleg\n879,79|s3://b/1.pdf\n", "s3://b/1.pdf", {"Total": "879,79"}),
        ("Total, net;Beleg\n879,79;scan/1.pdf\n", "scan/1.pdf", {"Total, net": "879,79"}),
        ("Total;Beleg\n879;Meier, A/1.pdf\n", "Meier, A/1.pdf", {"Total": "879"}),
        ("Beleg;Total\n1.pdf;2,50\n", "1.pdf", {"Total": "2,50"}),
        ("Beleg,Note\n1.pdf,a;b/2.pdf\n", "1.pdf", {"Note": "a;b/2.pdf"}),
        ("A;Beleg;B\n1,5;x/1.pdf;2,5\n", "x/1.pdf", {"A": "1,5", "B": "2,5"}),
        ("By;Anna\n\nTotal;Beleg\n9,50;1.pdf\n", "1.pdf", {"Total": "9,50"}),
        ("Exported;01.02.2025\nTotal;Beleg\n9,50;1.pdf\n", "1.pdf", {"Total": "9,50"}),
        ("Invoice;Beleg\n1;scan/1.pdf\n", "scan/1.pdf", {"Invoice": "1"}),
        ("Position;Beleg\n1;2.pdf\n2;2.pdf\n", "2.pdf", {"Position": "1|2"}),
        ("file,to\n1.pdf,A B\n1.pdf,A\xa0 B\n", "1.pdf", {"to": "A B"}),
        ("id,file,total\n1,1.pdf,5\n", "1.pdf", {"total": "5"}),
    ],
)
def test_the_separator_the_header_and_the_files_column_are_found(write, content, name, values):
    assert rows_of(write("erp.csv", content)) == [{name: values}]


def test_documents_are_found_far_down_a_long_export(write):
    others = "".join(f"5,50;scan/x{number}.pdf\n" for number in range(3000))
    (rows,) = rows_of(write("erp.csv", f"Total;Beleg\n{others}9,50;scan/2.pdf\n"))
    assert rows["scan/2.pdf"] == {"Total": "9,50"}


def test_two_columns_that_may_name_the_files_are_told_of_and_renaming_decides(write):
    source = Source(write("erp.csv", "Position,Beleg\n1,2\n"))
    read_field_tables(source, FILES, ColumnChoices())
    assert '--rename "Beleg=file"' in source.notes[0]
    assert rows_of(source.file, rename={"beleg": "file"}) == [{"2": {"Position": "1"}}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("\ufeff\r\n;;\r\n", "the file is empty"),
        ("file,total\n", "line 1: a header, but no rows"),
        ("Export\n\nTotal;Beleg\n;\n", "line 3: a header, but no rows"),
        ("Total;Beleg\n1,50;a/1.pdf;x\n", 'line 2: more cells .* holds ";"'),
        ("Export\nx;1,50\n", "no column names any"),
        (b"PK\x03\x04cut off", "cannot be read"),
        (b"\x01\x00\x02", "a binary file"),
    ],
)
def test_a_table_without_values_says_what_it_lacks(write, content, message):
    with pytest.raises(UserError, match=f"erp.csv: {message}"):
        rows_of(write("erp.csv", content))


@pytest.fixture
def book():
    return openpyxl.Workbook()


def saved(book, tmp_path, **sheets):
    for name, rows in sheets.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "erp.xlsx")
    return tmp_path / "erp.xlsx"


def test_a_workbooks_typed_cells_become_text_that_loses_nothing(book, tmp_path):
    cells = {
        "2025-01-06": date(2025, 1, 6),
        "2025-01-06 10:30:00": datetime(2025, 1, 6, 10, 30),
        "0.3": 0.1 + 0.2,
        "318": 318.0,
        "000318": "000318",
        "481726354091": 481726354091,
        "0.00001": 1e-5,
        "4.81726354091e+17": 481726354091000000,
    }
    header = [f"column {number}" for number in range(len(cells))]
    rows = [["Open items"], [], [None, *header, "Beleg"], [None, *cells.values(), "1.pdf", "paid?"]]
    assert rows_of(saved(book, tmp_path, Sheet=rows)) == [
        {"1.pdf": dict(zip(header, cells, strict=True))}
    ]


def test_each_visible_sheet_that_names_documents_is_read_with_its_merged_cells(book, tmp_path):
    book.create_sheet("Old").sheet_state = "hidden"
    items = book.create_sheet("Items")
    for row in [["Beleg", "Item"], ["1.pdf", "ink"], [None, "pen"]]:
        items.append(row)
    items.merge_cells("A2:A3")
    file = saved(
        book,
        tmp_path,
        Sheet=[["id", "Tax rate"], [1, 19], [2, 7]],
        Old=[["Beleg", "Total"], ["1.pdf", 4]],
        Totals=[["Beleg", "Total"], ["1.pdf", 5]],
    )
    assert rows_of(file) == [{"1.pdf": {"Item": "ink|pen"}}, {"1.pdf": {"Total": "5"}}]


def test_a_sheet_that_reaches_too_far_is_refused(book, tmp_path):
    book.active["A1"] = book.active["J600000"] = 1
    with pytest.raises(UserError, match=r"erp.xlsx: sheet 'Sheet' reaches past the limit of 5,000"):
        rows_of(saved(book, tmp_path))


def test_a_workbook_that_unpacks_to_too_much_is_refused(book, tmp_path):
    file = saved(book, tmp_path)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(200_000_001))
    with pytest.raises(UserError, match="unpacks to more than the limit of 200 MB"):
        rows_of(file)


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#N/A", "#NV", "#WERT!", "#¿NOMBRE?", "Err:502", "####"]
)
def test_a_formulas_error_is_an_empty_cell_and_is_told_of(write, error):
    source = Source(write("erp.csv", f"file;tax;order\n1.pdf;{error};#A17\n1.pdf;2,50;#12\n"))
    (table,) = read_field_tables(source, FILES, ColumnChoices())
    assert list(table.rows.values()) == [{"tax": "2,50", "order": "#A17|#12"}]
    assert f"{error} in 'tax', line 2" in source.notes[0]


def test_the_flags_of_our_own_fields_csv_do_not_come_back_as_a_field(write):
    content = "document,file,total,total (raw),needs review\n1,1.pdf,5,5.00,total\n"
    assert rows_of(write("out.csv", content)) == [{"1.pdf": {"total": "5"}}]
