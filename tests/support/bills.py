"""Made-up bills in a few printed templates, with their values."""

import random
from datetime import date, timedelta

from support.csv_files import write_csv
from support.typed_pages import write_typed_page

FIELDS = {"number": "text", "date": "date", "total": "amount"}
MARCH = range(100, 125)
# A tiny encoder with random weights needs more than a pretrained one.
FAST = {"adapt.learning_rate": 4e-3, "adapt.new_layer_boost": 1}
OWN = """
Harbour Supplies
Invoice number:  {number}
Invoice date:  {date:%Y-%m-%d}

Goods supplied          {net:.2f}
Invoice total           {total:.2f}

Payment is due by {due:%Y-%m-%d}
Thank you for your order
"""
# Every value is somewhere else, and each has a rival of its own type.
NEW = """
Statement of charges for the account below
Please pay before       {due:%d %b %Y}
Total to pay            {total:.2f}
Charges without tax     {net:.2f}

Customer code           {customer}
Date of issue           {date:%d %b %Y}
Document number         {number}
"""
OTHER = """
Delivery note and bill from the north depot
Our reference {number} was raised on {date:%d %b %Y}
Keep this page for your records

Sum payable      {total:.2f}
"""


def bill(template, seed):
    """Its text, and its values as an ERP has them."""
    rng = random.Random(seed)
    issued, net = date(2024, 1, 1) + timedelta(rng.randrange(700)), rng.randrange(1000, 90_000)
    values = {"number": f"RE-{rng.randrange(10_000, 99_999)}", "date": issued}
    values["total"] = net * 6 // 5 / 100
    others = {"due": issued + timedelta(30), "net": net / 100, "customer": f"K{rng.randrange(999)}"}
    return template.format(**values, **others), {name: str(one) for name, one in values.items()}


def add_bills(workspace, folder, name, template, seeds, labels=lambda values: values):
    """`labels` may change each bill's values, or be None to leave them out."""
    rows = []
    for seed in seeds:
        text, values = bill(template, seed)
        write_typed_page(folder / name / f"bill-{seed}.json", text)
        rows.append({"file": f"bill-{seed}.json"} | (labels(values) if labels else {}))
    if labels:
        write_csv(folder / name / "values.csv", rows)
    fields = {field: kind for field, kind in FIELDS.items() if field in rows[0]}
    workspace.add_data(name, folder / name, fields=fields)


def train_on_bills(workspace, folder, encoder):
    add_bills(workspace, folder, "bills", OWN, range(24))
    backbone = {"encoder": str(encoder), "window_tokens": 256, "window_overlap": 16}
    source = {"epochs": 8, "batch_size": 2, "learning_rate": 4e-3}
    return workspace.train("bills", settings={"backbone": backbone, "source": source})
