"""Real files through `data add`, `train`, `adapt` and `evaluate`. It needs DOCTTA_DATA.

    python benchmarks/own_documents.py ocr|receipts|imported

Each part writes results/own-PART.json. The seed is 0.
"""

import csv
import json
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from doctta_platform import Workspace

DATA = Path(os.environ["DOCTTA_DATA"])
RESULTS = Path(__file__).parent / "results"


def ocr(workspace, scratch):
    """FUNSD's 50 test images. A word is right if its text is, and its middle is in the true box."""
    started = time.monotonic()
    workspace.add_data("ocr", DATA / "funsd/testing_data/images")
    seconds = time.monotonic() - started
    workspace.add_data("true", DATA / "funsd/testing_data/annotations")
    true, counts = {item.id: item for item in workspace.documents("true")}, Counter()
    for item in workspace.documents("ocr"):
        pairs = zip(true[item.id].words, true[item.id].boxes, strict=True)
        left = [(word.strip(), box) for word, box in pairs if word.strip()]
        counts.update(pages=1, true=len(left), found=len(item.words))
        for word, box in zip(item.words, item.boxes, strict=True):
            x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
            for text, at in left:
                if text == word and at[0] <= x <= at[2] and at[1] <= y <= at[3]:
                    left.remove((text, at))
                    counts["right"] += 1
                    break
    return dict(counts) | {
        "precision": 100 * counts["right"] / counts["found"],
        "recall": 100 * counts["right"] / counts["true"],
        "seconds_a_page": seconds / counts["pages"],
    }


def receipts(workspace, scratch):
    """SROIE's scans and values alone, without its boxes: 100 to learn from and 50 to score on."""
    images, found = sorted((DATA / "sroie/img").glob("*.jpg")), {}
    for name, chosen in (("labelled", images[0::6][:100]), ("checked", images[3::12][:50])):
        with (scratch / f"{name}.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, ["file", "company", "address", "date", "total"])
            writer.writeheader()
            for image in chosen:
                values = json.loads((DATA / "sroie/key" / f"{image.stem}.json").read_bytes())
                writer.writerow({"file": image.name, **values})
        fields = {"date": "date", "total": "amount"}
        added = workspace.add_data(name, [*chosen, stream.name], fields=fields, locale="en_MY")
        missing = Counter(one.field for one in added.not_found)
        found[name] = {"documents": added.documents, "values": added.values, "not_found": missing}
    workspace.train("labelled", "receipts", preset="laptop")
    scored = workspace.evaluate("receipts", "checked")
    return found | {"entity_f1": scored.score, "values_right": scored.fields}


def imported(workspace, scratch):
    """A news model from the hub, adapted to WikiGold's first 20 articles with no source data."""
    articles = (DATA / "formats/conll/wikigold.conll.txt").read_text(encoding="utf-8")
    first = "-DOCSTART- O".join(articles.split("-DOCSTART- O")[:20])
    (scratch / "wiki.conll").write_text(first, encoding="utf-8")
    workspace.add_data("wiki", scratch / "wiki.conll")
    found = {}
    for method in ("steady", "doctta"):
        workspace.import_model("dslim/bert-base-NER", method)
        summary = workspace.adapt(method, "wiki", method=method, preset="laptop")
        scores = {"source": summary.target.source, "adapted": summary.target.adapted}
        found[method] = scores | {"verdict": summary.verdict, "reason": summary.reason}
    return found


if __name__ == "__main__":
    part = {one.__name__: one for one in (ocr, receipts, imported)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        result = json.dumps(part(Workspace(Path(folder, "store")), Path(folder)), indent=2)
    (RESULTS / f"own-{part.__name__}.json").write_text(result + "\n")
    print(result)
