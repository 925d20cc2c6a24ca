"""Writes scans of made-up invoices into the working folder, with CSV files of their values.

labelled/  the team's own invoices, in two layouts, with values.csv
march/     a new tenant's, all of one template that is unlike those; no labels
checked/   a few more of the tenant's, with values.csv, to score with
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


def money(cents):
    return f"{format_decimal(cents / 100, '#,##0.00', locale='de_DE')} EUR"


def own_layout(keys, date_style, name_at, left):
    """Each value follows its key, and the total is the last amount."""

    def texts(rng, values, rows):
        issued, due = (values["date"] + timedelta(days) for days in (0, 30))
        yield *name_at, values["supplier"]
        yield left, 100, f"{keys[0]} {values['number']}"
        yield left, 132, f"{keys[1]} {format_date(issued, date_style, 'de_DE')}"
        for row, (name, cents) in enumerate([*rows, (keys[2], sum(cents for _, cents in rows))]):
            yield left, 210 + 36 * row, name
            yield left + 200, 210 + 36 * row, money(cents)
        yield 40, 430, f"Payable by {format_date(due, date_style, 'de_DE')}"

    return "DejaVuSans", texts


def tenant_texts(rng, values, rows):
    """Values stand under their keys, among others that look like them. The supplier comes last."""
    delivered = values["date"] - timedelta(rng.randrange(2, 20))
    yield 40, 24, "Hafenblick Hotel AG"
    yield 440, 24, f"Delivered {format_date(delivered, 'medium', 'de_DE')}"
    head = {
        "Total payable": money(sum(cents for _, cents in rows)),
        "Your order": f"PO-{rng.randrange(10_000, 99_999)}",
        "Invoice number": values["number"],
        "Invoice date": format_date(values["date"], "medium", "de_DE"),
    }
    for column, (key, value) in enumerate(head.items()):
        yield 40 + 180 * column, 90, key
        yield 40 + 180 * column, 120, value
    for row, (name, cents) in enumerate([*rows, ("Paid last month", rng.randrange(500, 300_000))]):
        yield 220, 190 + 36 * row, name
        yield 520, 190 + 36 * row, money(cents)
    yield 40, 400, "Supplier"
    yield 40, 430, values["supplier"]


# Each is a font, and what is written where.
OWN_LAYOUTS = [
    own_layout(("Invoice no.", "Date", "Total"), "medium", (40, 40), 380),
    own_layout(("Number:", "Invoice date:", "Total due:"), "long", (380, 40), 40),
]
TENANT_LAYOUT = ("DejaVuSerif", tenant_texts)


def make_invoice(rng, layout):
    prices = [rng.randrange(500, 150_000) for _ in range(rng.randrange(1, 4))]
    rows = [*zip(rng.sample(GOODS, len(prices)), prices, strict=True)]
    rows.append(("VAT", sum(prices) * 19 // 100))
    values = {
        "supplier": f"{rng.choice(SUPPLIERS)} {rng.choice(TRADES)}",
        "number": f"RE-{rng.randrange(10_000, 99_999)}",
        "date": date(2025, 1, 1) + timedelta(rng.randrange(365)),
        "total": sum(cents for _, cents in rows) / 100,
    }
    (face, texts), page = layout, Image.new("L", (760, 480), 250)
    font = ImageFont.truetype(FONTS / f"{face}.ttf", 18)
    for x, y, text in texts(rng, values, rows):
        ImageDraw.Draw(page).text((x, y), text, 20, font)
    scan = page.rotate(rng.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, fillcolor=250)
    return scan.filter(ImageFilter.GaussianBlur(0.4)), values


def write_folder(name, count, layouts, with_values):
    rng, folder, rows = random.Random(name), Path(name), []
    folder.mkdir(exist_ok=True)
    for index in range(count):
        scan, values = make_invoice(rng, layouts[index % len(layouts)])
        file = folder / f"{name}-{index:02d}.{('png', 'jpg', 'pdf')[index % 3]}"
        scan.save(file, dpi=(300, 300))
        rows.append({"file": file.name, **values})
    if with_values:
        with (folder / "values.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    write_folder("labelled", 20, OWN_LAYOUTS, with_values=True)
    write_folder("march", 20, [TENANT_LAYOUT], with_values=False)
    write_folder("checked", 10, [TENANT_LAYOUT], with_values=True)
