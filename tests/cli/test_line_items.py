"""`data add --table`, `--rule` and lists of known values."""

import pytest

from support.invoices import OWN, write_invoices
from support.typed_pages import write_typed_page

PAGE = """
Description          Quantity       Amount
Cable                       2         8.00
Cable                       2         8.00
Freight                              12.00

                  Total              28.00
"""
ITEMS = "Cable,2,8.00", "Cable,2,8.00", "Freight,,12.00"
TABLE = "--table", "items=description,quantity,amount"


@pytest.fixture
def add(tmp_path, write):
    write_typed_page(tmp_path / "in" / "scan-1.json", PAGE)

    def arguments(*files):
        for number, lines in enumerate(files):
            write(f"in/values-{number}.csv", "\n".join(lines))
        return "data", "add", "bills", tmp_path / "in", "--store", tmp_path / "store"

    return arguments


@pytest.mark.parametrize(
    "files",
    [
        [["file,total,description,quantity,amount", *(f"scan-1,28,{row}" for row in ITEMS)]],
        [
            ["file,total", "scan-1,28"],
            ["file,Description,QUANTITY,amount", *(f"scan-1,{row}" for row in ITEMS)],
        ],
        [
            [
                "file,total,description,quantity,amount",
                f"scan-1,28,{ITEMS[0]}",
                f",,{ITEMS[1]}",
                f",,{ITEMS[2]}",
                ",,Sum,,28",
            ]
        ],
    ],
    ids=["repeated", "in another file", "on the first row"],
)
def test_each_row_is_an_item_wherever_the_documents_own_values_are(ask, add, tmp_path, files):
    added = ask(*add(*files), *TABLE)
    assert (added["values"], added["values_not_found"]) == (9, 0)
    shown = ask("data", "show", "bills", "--documents", "--store", tmp_path / "store")
    assert shown["labels"] == {
        "items.amount": 3,
        "items.description": 3,
        "items.quantity": 2,
        "total": 1,
    }
    assert shown["items"][0]["fields"]["items.quantity"] == "2|2|"
    assert shown["fields"]["items.quantity"]["type"] == "amount"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--table", "items=description,price"], "no file of values has all of description, price"),
        (
            ["--table", "items=description,price,amount"],
            "most columns of the table items, but not price",
        ),
        (["--table", "items"], "write NAME=COLUMN,COLUMN"),
        (["--table", "total=description,amount"], "a field has that name"),
        ([*TABLE, "--rule", "sum(items.amount) = net"], "there is no field 'net'"),
        ([*TABLE, "--rule", "description > 0"], "items.description is text"),
        (["--field", "description=pattern:(a"], "unclosed group"),
        (["--field", "description=list:nowhere.txt"], "nowhere.txt"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(cli, add, tmp_path, options, cause):
    rows = ["file,total,description,quantity,amount", f"scan-1,28,{ITEMS[0]}"]
    status, _, error = cli(*add(rows), *options)
    assert (status, cause in error) == (2, True), error
    assert not list(tmp_path.glob("store/**/*.json"))


def test_the_rules_that_the_values_keep_are_suggested_until_they_are_declared(ask, tmp_path):
    store, table = (
        ("--store", tmp_path / "store"),
        "--table=items=description,quantity,price,amount",
    )
    files = write_invoices(tmp_path / "in", OWN, range(8))
    rules = [
        "net + tax = total",
        "sum(items.amount) = net",
        "items.quantity * items.price = items.amount",
    ]
    assert ask("data", "add", "bills", files, table, *store)["suggested_rules"] == rules
    # The dataset remembers its table, and a rule gives its fields their types.
    ask("data", "add", "bills", "--rule", rules[0], *store)
    again = ask(
        "data",
        "add",
        "bills",
        files,
        "--field=items.price=optional",
        *store,
    )
    assert again["suggested_rules"] == rules[1:]
    fields = ask("data", "show", "bills", *store)["fields"]
    assert (fields["net"]["type"], fields["net"]["rules"]) == ("amount", rules[:1])
    assert fields["items.price"]["column"] is fields["items.price"]["optional"] is True
    assert fields["items.price"]["type"] == "amount"


def test_columns_that_are_stored_without_their_rows_cannot_become_a_table(ask, cli, add):
    command = add(["file,description,quantity,amount", f"scan-1,{ITEMS[0]}"])
    ask(*command)
    assert "add the documents to a new dataset" in cli(*command, *TABLE)[2]


def test_a_table_in_plain_text_is_placed(ask, write, tmp_path):
    write("text/a.txt", PAGE)
    write(
        "text/values.csv",
        "\n".join(["file,description,quantity,amount", *(f"a,{one}" for one in ITEMS)]),
    )
    added = ask("data", "add", "bills", tmp_path / "text", *TABLE, "--store", tmp_path / "store")
    assert (added["values"], added["not_found"]) == (8, [])


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("goods.txt", "Cable\n\nFreight, by road\n", ""),
        ("goods.csv", "\ufeffOur goods\n\nid;Name\n1;Cable\n2;Freight, by road\n", "#name"),
        ("goods.csv", "description\nCable\nFreight, by road\n", ""),
    ],
)
def test_known_values_come_from_a_file(ask, add, write, tmp_path, name, content, column):
    field = f"description=optional,list:{write(name, content)}{column}"
    ask(*add(["file,description", "scan-1,Cable"]), "--field", field)
    declared = ask("data", "show", "bills", "--store", tmp_path / "store")["fields"]["description"]
    assert (declared["known"], declared["optional"]) == (["Cable", "Freight, by road"], True)
