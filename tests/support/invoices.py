"""Made-up invoices with line items, in two printed templates."""

import random

from doctta_platform.specs.fields import FieldSettings
from support.csv_files import write_csv
from support.typed_pages import write_typed_page

COLUMNS = ["description", "quantity", "price", "amount"]
FIELDS = {"number": FieldSettings()} | dict.fromkeys(
    ("net", "tax", "total"), FieldSettings(type="amount")
)
FIELDS |= {
    f"items.{name}": FieldSettings(type="amount" if n else "text", column=True, repeated=True)
    for n, name in enumerate(COLUMNS)
}
RULES = ["net + tax = total", "sum(items.amount) = net", "quantity * price = amount"]
GOODS = ["Copy paper", "Black toner", "Cable", "Wooden pallet", "Steel screws", "Freight", "Glue"]

OWN = (
    "Harbour Supplies\nInvoice number:  {number}\n\n"
    "Description          Quantity      Price       Amount\n{rows}\n\n"
    "               Net amount          {net:>18}\n"
    "               Value added tax     {tax:>18}\n"
    "               Invoice total       {total:>18}\n\nThank you for your order",
    "{description:<20} {quantity:>8} {price:>10} {amount:>12}",
)
# The columns are in another order, among two more of numbers, and the totals come first.
NEW = (
    "Statement of charges for the account below\nTotal to pay      {total}\n"
    "Of which tax      {tax}\nBefore tax        {net}\nDocument number   {number}\n\n"
    "Line    Each     Article            Units     Rate       Charge\n{rows}\n\n"
    "Keep this page for your records",
    "{line:<4} {price:>7}     {description:<18} {quantity:>5}       20 {amount:>12}",
)


def invoice(template, seed):
    """Its text, and its rows as an ERP exports them."""
    rng, rows = random.Random(seed), []
    for description in rng.sample(GOODS, rng.randrange(1, 5)):
        quantity, price = rng.randrange(2, 30), rng.randrange(21, 2000) * 5
        cells = description, str(quantity), f"{price / 100:.2f}", f"{quantity * price / 100:.2f}"
        rows.append(dict(zip(COLUMNS, cells, strict=True)))
    net = sum(float(row["amount"]) for row in rows)
    header = {
        name: f"{net * share:.2f}" for name, share in (("net", 1), ("tax", 0.2), ("total", 1.2))
    }
    header["number"] = f"RE-{rng.randrange(10_000, 99_999)}"
    lines = "\n".join(template[1].format(line=n, **row) for n, row in enumerate(rows, start=1))
    return template[0].format(rows=lines, **header), [header | row for row in rows]


def write_invoices(folder, template, seeds, labelled=True):
    rows = []
    for seed in seeds:
        text, own = invoice(template, seed)
        write_typed_page(folder / f"invoice-{seed}.json", text)
        rows += [{"file": f"invoice-{seed}.json"} | row for row in own]
    if labelled:
        write_csv(folder / "values.csv", rows)
    return folder


def add_invoices(workspace, folder, name, template, seeds):
    files = write_invoices(folder / name, template, seeds)
    return workspace.add_data(name, files, tables={"items": COLUMNS}, rules=RULES)


def train_on_invoices(workspace, folder, encoder):
    add_invoices(workspace, folder, "invoices", OWN, range(30))
    backbone = {"encoder": str(encoder), "window_tokens": 256, "window_overlap": 16}
    source = {"epochs": 6, "batch_size": 2, "learning_rate": 4e-3}
    return workspace.train("invoices", settings={"backbone": backbone, "source": source})
