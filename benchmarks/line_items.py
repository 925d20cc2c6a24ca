"""Row F1 on invoices9, labelled from its XML alone: python line_items.py [PART...]

The parts are `seen`, `unseen` and `ad-buy`. It needs DOCTTA_DATA, and goes on from what it has
trained into the user's cache. Results join results/line-items.json.
"""

import csv
import json
import sys
import tempfile
from collections import defaultdict
from decimal import Decimal
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

import invoices9
import vrdu
from bed.values.records import Record
from doctta_platform import Workspace
from doctta_platform.documents.field_tags import joined_cells
from doctta_platform.inference.results import marked_entities
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.intervals import paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction

RESULTS = Path(__file__).with_name("results") / "line-items.json"
STORE = user_cache_path("doctta-platform") / "bed" / "line-items"
# Layout 2 was used in development, so it is not scored.
SEEN, UNSEEN = (1, 3, 5), (6, 7, 9)
HEADER = {
    "number": "invoice_number",
    "date": "invoice_date",
    "net": "total_untaxed",
    "tax": "tax_amount",
    "total": "total_amount",
}
COLUMNS = {name: name for name in ("description", "quantity", "price")} | {"amount": "sub_total"}
FIELDS = {
    f"items.{name}": FieldSettings(
        type=invoices9.LINES[own], column=True, repeated=True, locale=invoices9.LOCALE
    )
    for name, own in COLUMNS.items()
}
RULES = ["net + tax = total", "sum(items.amount) = net", "quantity * price = amount"]
_PRINTED_WITH_TAX, _WITHOUT_PRICES = (2, 9), (9,)


class Invoice:
    def __init__(self, layout, number, found):
        self.name, self.pages = f"layout{layout}-{number:03d}", found["pages"]
        header = {name: value for name, value, row, _ in found["values"] if row is None}
        self.header = {name: header[own] for name, own in HEADER.items()}
        items, self.annotated = defaultdict(dict), defaultdict(dict)
        for name, value, row, words in (one for one in found["values"] if one[2] is not None):
            items[row][name], self.annotated[row][name] = value, words
        self.rows = [{name: one[own] for name, own in COLUMNS.items()} for one in items.values()]
        for row, item in zip(self.rows, items.values(), strict=True):
            if layout in _PRINTED_WITH_TAX:
                taxed = Decimal(row["amount"]) * (1 + Decimal(item.get("tax") or 0) / 100)
                row["amount"] = str(taxed.quantize(Decimal("0.01"), "ROUND_HALF_UP"))
            if layout in _WITHOUT_PRICES:
                row |= {"quantity": "", "price": ""}

    @property
    def labelled(self):
        cells = {f"items.{n}": joined_cells(row[n] for row in self.rows) for n in COLUMNS}
        return Record(self.name, self.pages, cells).labelled()

    def counts(self, rows):
        """`rows` are of entities."""
        found = [(cell, 1) for row in rows for cell in row]
        prediction = Prediction.of(self.name, found, 0, (), filter(None, rows))
        return Truth(self.labelled, FIELDS).counts(prediction)["items"]

    def readable_rows(self):
        """Those whose every cell some words on the row's lines get right. OCR spoilt the rest."""
        tokens, truth, count = self.pages[0]["tokens"], Truth(self.labelled, FIELDS), 0
        for row, annotated in zip(self.rows, self.annotated.values(), strict=True):
            own = [tokens[n] for words in annotated.values() for n in words] or [["", 0, 0, 0, 0]]
            top, bottom = min(one[2] for one in own), max(one[4] for one in own)
            level = [one[0] for one in tokens if top <= (one[2] + one[4]) / 2 <= bottom]
            texts = [" ".join(level[n : n + k]) for n in range(len(level)) for k in range(1, 9)]
            texts.append(" ".join(tokens[n][0] for n in annotated["description"]))
            cells = ((f"items.{name}", cell) for name, cell in row.items() if cell)
            count += all(any(truth.is_same(n, text, cell) for text in texts) for n, cell in cells)
        return count


@cache
def of_layout(layout):
    own = (one for one in _every_invoice() if one["layout"].endswith(str(layout)))
    return [Invoice(layout, number, one) for number, one in enumerate(own)]


@cache
def _every_invoice():
    return invoices9.invoices(unfiltered=True)


def some(layouts, start, stop):
    return [one for layout in layouts for one in of_layout(layout)[start:stop]]


def add(workspace, name, invoices, labelled=True):
    """As an ERP exports them: a row for each item, with the invoice's own values repeated."""
    with tempfile.TemporaryDirectory() as folder:
        for one in invoices:
            vrdu.write_pages(Path(folder, f"{one.name}.tsv"), one.pages)
        if not labelled:
            return workspace.add_data(name, folder)
        with Path(folder, "values.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, ["file", *HEADER, *COLUMNS])
            writer.writeheader()
            for one in invoices:
                writer.writerows({"file": f"{one.name}.tsv"} | one.header | r for r in one.rows)
        options = {"tables": {"items": COLUMNS}, "rules": RULES, "locale": invoices9.LOCALE}
        return workspace.add_data(name, folder, infer_types=True, **options)


def trained():
    workspace = Workspace(STORE, "default")
    add(workspace, "invoices", some(SEEN, 0, 17))
    workspace.train("invoices", preset="laptop")
    return workspace


def scored(workspace, name, invoices, version):
    add(workspace, name, invoices)
    results = {r.document: r for r in workspace.model("invoices", version).predict(dataset=name)}
    counts = []
    for one in invoices:
        result = results[one.name]
        found = marked_entities(result)
        rows = result.tables["items"]
        counts.append(one.counts([[found[c.entity] for c in r.values() if c] for r in rows]))
    gain = paired_gain([Counts(0, 1, 1)] * len(counts), counts)
    by_layout = defaultdict(Counts)
    for one, own in zip(invoices, counts, strict=True):
        by_layout[one.name.partition("-")[0]] += own
    readable = sum(one.readable_rows() for one in invoices)
    evaluation = workspace.evaluate("invoices", name, version=version)
    return {
        "documents": len(invoices),
        "row_f1": [round(one, 1) for one in (gain.value, gain.low, gain.high)],
        "by_layout": {layout: round(own.score, 1) for layout, own in by_layout.items()},
        "ceiling": round(100 * readable / sum(len(one.rows) for one in invoices), 1),
        "fields": {n: round(one.f1, 1) for n, one in evaluation.values.fields.items()},
        "untouched": vars(evaluation.untouched),
    }


def seen():
    return scored(trained(), "seen", some(SEEN, 60, 90), 1)


def unseen():
    workspace, invoices = trained(), some(UNSEEN, 60, 90)
    add(workspace, "pile", some(UNSEEN, 0, 17), labelled=False)
    summary = workspace.adapt("invoices", "pile", preset="laptop")
    return {
        "source": scored(workspace, "unseen", invoices, 1),
        "adapted": scored(workspace, "unseen", invoices, summary.adapted_version),
        "verdict": summary.verdict,
    }


def ad_buy():
    """VRDU marks no rows, so these are printed to be looked at."""
    model, found = trained().model("invoices", 1), {}
    with tempfile.TemporaryDirectory() as folder:
        for number, form in enumerate(vrdu.forms("adbuy")[:10]):
            vrdu.write_pages(Path(folder, f"form-{number}.tsv"), form["pages"])
        for result in model.predict(folder, precision=0.95):
            rows, flagged = result.tables["items"], result.needs_review.rows
            found[result.document] = {"rows": len(rows), "flagged": len(flagged)}
            print(result.document, *([c and c.raw for c in r.values()] for r in rows), sep="\n  ")
    return found


if __name__ == "__main__":
    parts = {"seen": seen, "unseen": unseen, "ad-buy": ad_buy}
    for part in sys.argv[1:] or parts:
        print(part, json.dumps(result := parts[part]()), flush=True)
        earlier = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(earlier | {part: result}, indent=1) + "\n")
