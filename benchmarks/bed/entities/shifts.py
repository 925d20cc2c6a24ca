"""Eight shifts from three source models, all cut from the benchmarks' source sides."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from random import Random

from bed.entities.damage import line_by_line, misread, skewed, unfilled
from doctta_platform.data.benchmarks.splits import open_corpus
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.progress import Progress
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.loading import load_job

Pages = list[LabelledDocument]

SHIFTS = {
    "forms": ("forms-sparse", "forms-ocr", "forms-unfilled"),
    "receipts": ("receipts-same", "receipts-shops", "receipts-ocr"),
    "news": ("news-aquaint", "news-ocr"),
}
FAMILY_OF = {shift: family for family, shifts in SHIFTS.items() for shift in shifts}


@dataclass(frozen=True)
class Family:
    spec: JobSpec
    train: Pages
    validation: Pages
    targets: dict[str, Pages]
    spare: Pages
    """Receipts from the shops of `receipts-shops`' side, and in no other split."""


@cache
def family(name: str) -> Family:
    return {"forms": _forms, "receipts": _receipts, "news": _news}[name]()


def source_side(spec: JobSpec) -> tuple[Pages, Pages]:
    """The training split, its documents most like the reported target's first; and validation."""
    corpus = open_corpus(spec.data, Progress())
    ids = corpus.split_by_rule()
    train, validation = (
        [corpus.read(name, split, BoxRepairs()) for name in ids[split]]
        for split in ("train", "validation")
    )
    return train, validation


def _forms() -> Family:
    spec = load_job("funsd", "laptop")
    pages, validation = source_side(spec)
    sparse, dense = pages[:45], pages[45:]
    targets = {
        "forms-sparse": sparse,
        "forms-ocr": [line_by_line(skewed(misread(page, 0.08), 1, 0.1)) for page in sparse],
        "forms-unfilled": [unfilled(page, 0.75) for page in sparse],
    }
    return Family(spec, dense, validation, targets, [])


def _receipts() -> Family:
    spec = load_job("sroie", "laptop", ["source.epochs=3"])
    pages = [page for split in source_side(spec) for page in split]
    Random(0).shuffle(pages)

    def shop(page: LabelledDocument) -> str:
        return page.fields.get("company", "")[:6]

    # Every other shop by size, so that both sides have chains and single receipts.
    ours = {name for name, _ in Counter(map(shop, pages)).most_common()[::2]}
    known = [page for page in pages if shop(page) in ours]
    others = [page for page in pages if shop(page) not in ours]
    same, validation, train = known[:50], known[50:70], known[70:200]
    targets = {
        "receipts-same": same,
        "receipts-shops": others[:50],
        "receipts-ocr": [skewed(misread(page, 0.12), 3, 0.1) for page in same],
    }
    return Family(spec, train, validation, targets, others[50:])


def _news() -> Family:
    spec = load_job("semeval-time", "laptop", ["source.epochs=4"])
    texts = [text for split in source_side(spec) for text in split]
    Random(0).shuffle(texts)
    aquaint = [text for text in texts if text.document.id.startswith("AQUAINT")]
    timebank = [text for text in texts if not text.document.id.startswith("AQUAINT")]
    targets = {"news-aquaint": aquaint, "news-ocr": [misread(text, 0.05) for text in aquaint]}
    return Family(spec, timebank[10:], timebank[:10], targets, [])
