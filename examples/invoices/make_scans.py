"""Writes scans of made-up invoices into the working folder, with an ERP's export of their values.

labelled/  the team's own invoices, in two layouts, with values.csv
march/     a new tenant's, all of one template that is unlike those; no labels
checked/   a few more of the tenant's, with values.csv, to calibrate with
test/      and a few more again, to score with
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

from babel.dates import format_date
from babel.numbers import format_decimal
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = Path(get_data_path(), "fonts", "ttf")
SUPPLIERS = ["Nordlicht", "Eisvogel", "Talwind", "Rotbuche", "Kieselbach", "Morgentau", "Seeblick"]
TRADES = ["Druck GmbH", "Logistik AG", "Werkzeuge KG", "Papier GmbH", "Elektro AG"]
GOODS = ["Paper", "Toner", "Cable", "Pallet", "Screws", "Labels", "Freight", "Service"]
AMOUNTS = ("net", "tax", "total", "price", "amount")


def printed(values):
    return {
        name: format_decimal(value, "#,##0.00", locale="de_DE") if name in AMOUNTS else value
        for name, value in values.items()
    }


def table(top, columns, items):
    """Each column has its heading, and where it starts."""
    for name, (heading, left) in columns.items():
        yield left, top, heading
        for row, item in enumerate(items, start=1):
            yield left, top + 34 * row, str(item[name])


def own_layout(keys, date_style, name_at, left):
    """Each value follows its key, and the sums stand under the table."""
    columns = zip(
        ("description", "quantity", "price", "amount"), keys[5:], (40, 280, 420, 580), strict=True
    )
    columns = {name: (heading, x) for name, heading, x in columns}

    def texts(rng, values, items):
        issued, due = (values["date"] + timedelta(days) for days in (0, 30))
        yield *name_at, values["supplier"]
        yield left, 70, f"{keys[0]} {values['number']}"
        yield left, 102, f"{keys[1]} {format_date(issued, date_style, 'de_DE')}"
        yield from table(160, columns, items)
        for row, name in enumerate(("net", "tax", "total"), start=len(items) + 2):
            yield 400, 150 + 34 * row, keys[row - len(items)]
            yield 580, 150 + 34 * row, f"{values[name]} EUR"
        yield 40, 440, f"Payable by {format_date(due, date_style, 'de_DE')}"

    return "DejaVuSans", texts


def tenant_texts(rng, values, items):
    """Values stand under their keys, among others like them, and the columns in another order."""
    delivered = values["date"] - timedelta(rng.randrange(2, 20))
    yield 40, 24, "Hafenblick Hotel AG"
    yield 440, 24, f"Delivered {format_date(delivered, 'medium', 'de_DE')}"
    head = {
        "Total payable": f"{values['total']} EUR",
        "Your order": f"PO-{rng.randrange(10_000, 99_999)}",
        "Invoice number": values["number"],
        "Invoice date": format_date(values["date"], "medium", "de_DE"),
    }
    foot = {"Before tax": values["net"], "Tax due": values["tax"], "Supplier": values["supplier"]}
    for top, block in ((80, head), (400, foot)):
        for column, (key, value) in enumerate(block.items()):
            yield 40 + 180 * column, top, key
            yield 40 + 180 * column, top + 30, value
    columns = {"price": ("Each", 40), "description": ("Article", 220), "quantity": ("Units", 450)}
    yield from table(190, columns | {"amount": ("Charge", 580)}, items)


# Each is a font, and what is written where.
OWN_LAYOUTS = [
    own_layout(
        (
            "Invoice no.",
            "Date",
            "Net",
            "VAT",
            "Total",
            "Description",
            "Quantity",
            "Price",
            "Amount",
        ),
        "medium",
        (40, 30),
        380,
    ),
    own_layout(
        (
            "Number:",
            "Invoice date:",
            "Subtotal:",
            "Tax:",
            "Total due:",
            "Item",
            "Qty",
            "Unit price",
            "Sum",
        ),
        "long",
        (380, 30),
        40,
    ),
]
TENANT_LAYOUT = ("DejaVuSerif", tenant_texts)


def make_invoice(rng, layout):
    """Its scan, and a row of the export for each line item."""
    items = []
    for name in rng.sample(GOODS, rng.randrange(1, 4)):
        quantity, price = rng.randrange(10, 60), rng.randrange(200, 9000) / 100
        amount = round(quantity * price, 2)
        items.append({"description": name, "quantity": quantity, "price": price, "amount": amount})
    net = round(sum(item["amount"] for item in items), 2)
    values = {
        "supplier": f"{rng.choice(SUPPLIERS)} {rng.choice(TRADES)}",
        "number": f"RE-{rng.randrange(10_000, 99_999)}",
        "date": date(2025, 1, 1) + timedelta(rng.randrange(365)),
        "net": net,
        "tax": (tax := round(net * 0.19, 2)),
        "total": round(net + tax, 2),
    }
    (face, texts), page = layout, Image.new("L", (760, 480), 250)
    font = ImageFont.truetype(FONTS / f"{face}.ttf", 18)
    for x, y, text in texts(rng, printed(values), list(map(printed, items))):
        ImageDraw.Draw(page).text((x, y), text, 20, font)
    scan = page.rotate(rng.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, fillcolor=250)
    return scan.filter(ImageFilter.GaussianBlur(0.4)), [values | item for item in items]


def write_folder(name, count, layouts, with_values):
    rng, folder, rows = random.Random(name), Path(name), []
    folder.mkdir(exist_ok=True)
    for index in range(count):
        scan, own = make_invoice(rng, layouts[index % len(layouts)])
        file = folder / f"{name}-{index:02d}.{('png', 'jpg', 'pdf')[index % 3]}"
        scan.save(file, dpi=(300, 300))
        rows += [{"file": file.name, **row} for row in own]
    if with_values:
        with (folder / "values.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    write_folder("labelled", 20, OWN_LAYOUTS, with_values=True)
    write_folder("march", 20, [TENANT_LAYOUT], with_values=False)
    write_folder("checked", 10, [TENANT_LAYOUT], with_values=True)
    write_folder("test", 10, [TENANT_LAYOUT], with_values=True)
