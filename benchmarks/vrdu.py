"""VRDU's labelled forms as a team would have them: page files, and a CSV of values.

    fields = vrdu.write(Path("forms"), "registration", "amendment", count=60)
    workspace.add_data("forms", "forms", fields=fields, locale=vrdu.LOCALE)

It needs DOCTTA_DATA. It imports nothing of ours, so any version can read what it writes.
"""

import calendar
import csv
import json
import lzma
import os
import random
import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

LOCALE = "en_US"
TYPES = {
    "registration": {"file_date": "date"},
    "adbuy": {"flight_from": "date", "flight_to": "date", "gross_amount": "amount"},
}
"""For `--field`, by data set. The other columns are text."""
LABELS = {
    "registration": (
        "file_date", "foreign_principle_name", "registrant_name", "registration_num",
        "signer_name", "signer_title",
    ),
    "adbuy": (
        "advertiser", "agency", "contract_num", "flight_from", "flight_to", "gross_amount",
        "product", "property", "tv_address",
    ),
}  # fmt: skip

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_PRICE = re.compile(r"\$?\s*(\d{1,3}(,\d{3})*|\d+)(\.\d\d)?")
_TSV_HEADER = "level\tpage_num\tleft\ttop\twidth\theight\ttext"


def write(folder, data_set, template=None, count=None, offset=0, seed=0):
    """`count` labelled forms from `offset` on, in the seed's order. Gives the `--field` types."""
    chosen = forms(data_set, template, seed)[offset:][:count]
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, form in enumerate(chosen, start=offset):
        # Not the form's own name, which gives away its date and its registrant.
        file = f"form-{number:04d}.tsv"
        write_pages(folder / file, form["pages"])
        cells = defaultdict(list)
        for field in form["fields"]:
            cells[field["label"]] += filter(None, [exported(form, field, TYPES[data_set])])
        rows.append({"file": file} | {name: "|".join(cell) for name, cell in cells.items()})
    columns = write_values(folder / "values.csv", rows)
    return {name: kind for name, kind in TYPES[data_set].items() if name in columns}


def forms(data_set, template=None, seed=0):
    """The labelled ones of `registration` or `adbuy`, or of one of their templates."""
    folder, found = Path(os.environ["DOCTTA_DATA"], f"vrdu-{data_set}"), []
    for file in sorted(folder.glob(f"{template or '*'}.jsonl.xz")):
        with lzma.open(file, "rt", encoding="utf-8") as lines:
            found += (form for form in map(json.loads, lines) if form["fields"])
    if not found:
        raise FileNotFoundError(f"{folder} has no forms of the template {template}")
    random.Random(seed).shuffle(found)
    return found


def write_pages(file, pages):
    """As Tesseract's TSV, which holds several pages. Each token is a word."""
    lines = [_TSV_HEADER]
    for number, page in enumerate(pages, start=1):
        lines.append(f"1\t{number}\t0\t0\t{page['width']}\t{page['height']}\t")
        for text, left, top, right, bottom in page["tokens"]:
            box = f"{left}\t{top}\t{right - left}\t{bottom - top}"
            lines.append(f"5\t{number}\t{box}\t{' '.join(text.split())}")
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_values(file, rows):
    columns = ["file", *sorted({name for row in rows for name in row} - {"file"})]
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows(rows)
    return columns


def exported(form, field, types):
    """An annotated value as an ERP holds it: 2020-03-29, 3640.00, or text on one line.

    None for a date or an amount that OCR garbled: nothing says what a clerk would have typed.
    """
    tokens = form["pages"][field["page"]]["tokens"]
    # The annotators' text has lost its line breaks, which the tokens still have.
    text = "".join(tokens[index][0] for index in field["tokens"]) or field["text"]
    text = " ".join(text.replace("|", " ").split())
    if types.get(field["label"]) == "date":
        return read_date(text)
    return read_price(text) if types.get(field["label"]) == "amount" else text


def read_date(text):
    """In American order. It shares no code with the product's reading, which it is to check."""
    numbers = re.findall(r"\d+", re.sub(r"\b(19) (\d\d)\b", r"\1\2", text))
    names = (word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()))
    numbers = [str(_MONTHS[name]) for name in names if name in _MONTHS] + numbers
    if len(numbers) == 3:
        for pattern in ("%m %d %Y", "%m %d %y"):
            with suppress(ValueError):
                day = datetime.strptime(" ".join(numbers), pattern).date()
                return day.isoformat() if date(1938, 1, 1) < day < date(2025, 1, 1) else None
    return None


def read_price(text):
    return f"{float(re.sub('[$, ]', '', text)):.2f}" if _PRICE.fullmatch(text) else None
