"""The data sets in one form: each document's pages of tokens, and its values as an ERP has them."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import invoices9
import vrdu
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import BOX_SCALE, Document, LabelledDocument, Page
from doctta_platform.readers.sroie import read_receipt, read_values


@dataclass(frozen=True)
class Record:
    id: str
    pages: list[dict]
    values: dict[str, str]
    """An empty one is absent from the document. A field with no entry is not scored."""

    @property
    def tokens(self) -> int:
        return sum(len(page["tokens"]) for page in self.pages)

    def labelled(self) -> LabelledDocument:
        words, boxes, numbers = [], [], []
        for number, page in enumerate(self.pages):
            sides = (page["width"], page["height"]) * 2
            for text, *box in (one for one in page["tokens"] if one[0].strip()):
                shares = (edge / side for edge, side in zip(box, sides, strict=True))
                words.append(" ".join(text.split()))
                boxes.append(tuple(BOX_SCALE * min(max(share, 0), 1) for share in shares))
                numbers.append(number)
        pages = tuple(Page(page["width"], page["height"]) for page in self.pages)
        document = Document(self.id, tuple(words), tuple(boxes), tuple(numbers), pages)
        return LabelledDocument(document, ("O",) * len(words), self.values)


@cache
def forms(data_set: str, template: str) -> list[Record]:
    """A date or an amount that OCR garbled keeps the annotators' text, and must match that."""
    labels = vrdu.LABELS[data_set]
    records = []
    for number, form in enumerate(vrdu.forms(data_set, template)):
        values = dict.fromkeys(labels, "")
        for field in reversed(form["fields"]):
            exported = vrdu.exported(form, field, vrdu.TYPES[data_set])
            values[field["label"]] = exported or vrdu.exported(form, field, {})
        records.append(Record(f"{template}-{number:03d}", form["pages"], values))
    return records


@cache
def invoices(layout: int) -> list[Record]:
    """Their header fields."""
    own = (one for one in _all_invoices() if one["layout"].endswith(str(layout)))
    return [
        Record(
            f"layout{layout}-{number:03d}",
            one["pages"],
            {name: value for name, value, row, _ in one["values"] if row is None},
        )
        for number, one in enumerate(own)
    ]


@cache
def receipts(side: str) -> list[Record]:
    """SROIE's shops by size are dealt to `source`, `reported`, `source`, `development`..."""
    records = _all_receipts()
    shops = [name for name, _ in Counter(map(shop_of, records)).most_common()]
    turns = ("source", "reported", "source", "development", "reported")
    own = {name for rank, name in enumerate(shops) if turns[rank % len(turns)] == side}
    return [one for one in records if shop_of(one) in own]


def shop_of(receipt: Record) -> str:
    return receipt.values.get("company", "")[:6]


_all_invoices = cache(invoices9.invoices)


@cache
def _all_receipts() -> list[Record]:
    folder, records = Path(os.environ["DOCTTA_DATA"], "sroie"), []
    for file in sorted((folder / "box").iterdir()):
        document = read_receipt(file, folder / "img" / f"{file.stem}.jpg", BoxRepairs())
        boxes = document.boxes_in_page_units().round().astype(int).tolist()
        tokens = [[word, *box] for word, box in zip(document.words, boxes, strict=True)]
        page = {side: int(size) for side, size in vars(document.pages[0]).items()}
        values = read_values(folder / "key" / f"{file.stem}.json")
        records.append(Record(f"receipt-{file.stem}", [page | {"tokens": tokens}], values))
    Random(0).shuffle(records)
    return records
