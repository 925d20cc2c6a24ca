"""Writes scans of made-up invoices into the working folder, with CSV files of their values.

labelled/  the team's own invoices, in two layouts, with values.csv
march/     a new tenant's, in a third layout and with other words; no labels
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

# Each has its font, the words before a number, a date and a total, and where the parts stand.
OWN_LAYOUTS = [
    ("DejaVuSans", ("Invoice no.", "Date", "Total"), "medium", (40, 40), (380, 100)),
    ("DejaVuSans", ("Number:", "Invoice date:", "Total due:"), "long", (380, 40), (40, 100)),
]
TENANT_LAYOUT = ("DejaVuSerif", ("Invoice", "Dated", "Amount due"), "medium", (220, 30), (60, 90))


def make_invoice(rng, layout):
    face, (number_key, date_key, total_key), date_style, name_at, (left, top) = layout
    font = ImageFont.truetype(FONTS / f"{face}.ttf", 18)
    page = Image.new("L", (760, 480), 250)

    def write(x, y, text):
        ImageDraw.Draw(page).text((x, y), text, 20, font)

    def money(cents):
        return format_decimal(cents / 100, "#,##0.00", locale="de_DE")

    supplier = f"{rng.choice(SUPPLIERS)} {rng.choice(TRADES)}"
    number = f"RE-{rng.randrange(10_000, 99_999)}"
    issued = date(2025, 1, 1) + timedelta(rng.randrange(365))
    write(*name_at, supplier)
    write(left, top, f"{number_key} {number}")
    write(left, top + 32, f"{date_key} {format_date(issued, date_style, 'de_DE')}")

    prices = [rng.randrange(500, 150_000) for _ in range(rng.randrange(1, 4))]
    rows = [*zip(rng.sample(GOODS, len(prices)), prices, strict=True)]
    total = sum(prices) + sum(prices) * 19 // 100
    rows += [("VAT", total - sum(prices)), (total_key, total)]
    for row, (name, cents) in enumerate(rows):
        write(left, 210 + 36 * row, name)
        write(left + 200, 210 + 36 * row, f"{money(cents)} EUR")
    write(40, 430, f"Payable by {format_date(issued + timedelta(30), date_style, 'de_DE')}")

    scan = page.rotate(rng.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, fillcolor=250)
    values = {"supplier": supplier, "number": number, "date": issued, "total": total / 100}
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
    write_folder("march", 10, [TENANT_LAYOUT], with_values=False)
    write_folder("checked", 5, [TENANT_LAYOUT], with_values=True)
