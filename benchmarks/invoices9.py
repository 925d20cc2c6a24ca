"""Mouad Hamri's generated invoices: their words, annotations, and values as an ERP has them.

It needs DOCTTA_DATA.
"""

import csv
import io
import json
import os
import random
import re
import tarfile
import unicodedata
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

from rapidfuzz.fuzz import partial_ratio

LOCALE = "fr_FR"
HEADER = {
    "supplier": "text",
    "address": "text",
    "invoice_number": "text",
    "po_number": "text",
    "invoice_date": "date",
    "invoice_date_due": "date",
    "total_untaxed": "amount",
    "tax_amount": "amount",
    "total_amount": "amount",
}
LINES = {
    "description": "text",
    "uom": "text",
    "quantity": "amount",
    "price": "amount",
    "tax": "amount",
    "sub_total": "amount",
}
_LABELS = {name: name.upper() for name in HEADER} | {name: f"LINE/{name.upper()}" for name in LINES}
_LABELS |= {"invoice_number": "NUMBER", "invoice_date_due": "INVOICE_DUE_DATE"}
_SWAPPED = {"price": "LINE/QUANTITY", "quantity": "LINE/PRICE"}
"""In layout 6's annotations."""


def invoices(seed=0, unfiltered=False):
    """Each with `pages`, as VRDU has them, and `values`: (column, value, row, annotated words).

    A layout has a column only if, on most of its pages, the words annotated so are like the XML's
    value. Layout 2 marks the customer as the supplier, and two print amounts with their tax.
    A page has it only if each of its values is annotated. `unfiltered` keeps all of the XML.
    """
    folder = Path(os.environ["DOCTTA_DATA"], "invoices9")
    with tarfile.open(folder / "annotations.tar.gz") as archive:
        files = {one.name: archive.extractfile(one).read() for one in archive if one.isfile()}
    found, alike, every = [], Counter(), Counter()
    for name, page in sorted(json.loads((folder / "rows.json").read_bytes()).items()):
        layout, stem = name.split("/")
        if page["rows"] is None:
            continue
        words = list(
            csv.DictReader(io.StringIO(files[f"{layout}/annotations/{stem}.tsv"].decode()))
        )
        labels = _LABELS | (_SWAPPED if layout.endswith("6") else {})
        values = []
        for column, value, row in _values(
            ElementTree.fromstring(files[f"{layout}/xml/{stem}.xml"])
        ):
            marked = [
                index
                for index, word in enumerate(words)
                if word["label"] == labels[column] and row in (None, page["rows"][index])
            ]
            values.append((column, value, row, marked))
            every[layout, column] += 1
            alike[layout, column] += _alike(column, value, [words[n]["text"] for n in marked])
        tokens = [_token(word) for word in words]
        found.append({"layout": layout, "pages": [page | {"tokens": tokens}], "values": values})
    for one in () if unfiltered else found:
        kept = {key[1] for key in every if key[0] == one["layout"] and alike[key] > every[key] / 2}
        kept -= {column for column, _, _, marked in one["values"] if not marked}
        one["values"] = [value for value in one["values"] if value[0] in kept]
    random.Random(seed).shuffle(found)
    return found


def _values(xml):
    header = {name: " ".join((xml.findtext(name) or "").split()) for name in HEADER}
    # The files' own total repeats the tax.
    total = Decimal(header["total_untaxed"]) + Decimal(header["tax_amount"])
    header["total_amount"] = str(total)
    for name, value in header.items():
        if value:
            yield name, _iso(value) if HEADER[name] == "date" else value, None
    for row, line in enumerate(xml.iter("line")):
        for name in LINES:
            if value := " ".join((line.findtext(name) or "").split()):
                rate = re.sub(r"[^\d,]", "", value).replace(",", ".")
                yield name, rate if name == "tax" else value, row


def _iso(text):
    pattern = "%m/%d/%Y" if "/" in text else "%Y%m%d"
    return datetime.strptime(text.replace("-", ""), pattern).date().isoformat()


def _alike(column, value, words):
    kind, text = (HEADER | LINES)[column], " ".join(words)
    if kind == "date":
        return value[:4] in text
    if kind == "amount":
        return re.sub(r"\D", "", text).strip("0") == re.sub(r"\D", "", value).strip("0") != ""
    plain = (unicodedata.normalize("NFKD", one).casefold() for one in (value, text))
    return partial_ratio(*plain) >= 75


def _token(word):
    left, top, width, height = (int(word[side]) for side in ("left", "top", "width", "height"))
    return [word["text"], left, top, left + width, top + height]
