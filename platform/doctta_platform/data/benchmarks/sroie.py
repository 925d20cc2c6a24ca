"""SROIE. The worst scans are the target."""

import re
from pathlib import Path

from doctta_platform.data.benchmarks.corpus import (
    Corpus,
    SplitIds,
    required_folder,
    split_ranked,
)
from doctta_platform.data.benchmarks.scan_quality import worst_first
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.readers.files import read_bytes
from doctta_platform.readers.folders import files_under
from doctta_platform.readers.images import IMAGE_SUFFIXES, with_image
from doctta_platform.readers.sroie import label_receipt, read_receipt, read_values
from doctta_platform.specs.data import Split, SroieData
from doctta_platform.specs.loading import SHIPPED_JOBS

_WHERE = "https://rrc.cvc.uab.es/?ch=13 (the training sets of tasks 1 and 2; registration is free)"
_CREDIT = "SROIE is from the ICDAR 2019 competition (Huang et al.), under its terms."
# The publisher's archives hold some receipts twice.
_COPY = re.compile(r".*\(\d+\)")
LISTED_SPLITS = SHIPPED_JOBS / "sroie-splits"


def open_sroie(data: SroieData, images: bool, progress: Progress) -> Corpus:
    folder = required_folder(data, _WHERE)
    lines, values, scans = find_receipts(folder)
    names = sorted(lines.keys() & values.keys())
    if not names:
        raise UserError(
            f"{folder} has no receipt with both lines and values; get them from {_WHERE}"
        )

    def split_by_rule() -> SplitIds:
        # The rule's own result, kept so that no JPEG decoder's rounding can move a receipt.
        listed: SplitIds = {
            split: (LISTED_SPLITS / f"{split}.txt").read_text(encoding="utf-8").split()
            for split in ("train", "validation", "target")
        }
        sizes = (len(listed["target"]), len(listed["validation"]))
        same_receipts = names == sorted(name for some in listed.values() for name in some)
        if same_receipts and sizes == (data.target_pages, data.validation_pages):
            return listed
        if missing := [name for name in names if name not in scans]:
            raise UserError(
                f"{folder}: receipt {missing[0]} has no image, and the target is chosen by the"
                " images; add it, or give data.split_files"
            )
        progress.stage("Ranking the scans")
        ranked = worst_first({name: scans[name] for name in names})
        return split_ranked(ranked, data.target_pages, data.validation_pages)

    def read(name: str, split: Split, repairs: BoxRepairs) -> LabelledDocument:
        document = read_receipt(lines[name], scans.get(name), repairs)
        if images:
            document = with_image(document, scans.get(name), lines[name])
        return label_receipt(document, read_values(values[name]))

    alone = len(lines.keys() ^ values.keys())
    notes = [f"Left out: {alone} files of lines or values that lack the other"] if alone else []
    return Corpus(names, split_by_rule, read, _CREDIT, notes=notes)


def find_receipts(folder: Path) -> tuple[dict[str, Path], dict[str, Path], dict[str, Path]]:
    """Lines, values and images by id. The publisher calls the first two both `.txt`."""
    lines: dict[str, Path] = {}
    values: dict[str, Path] = {}
    scans: dict[str, Path] = {}
    for file in files_under(folder):
        suffix = file.suffix.lower()
        if _COPY.fullmatch(file.stem):
            continue
        if suffix in IMAGE_SUFFIXES:
            scans.setdefault(file.stem, file)
        elif suffix in (".txt", ".csv", ".json"):
            is_json = suffix == ".json" or b"{" in read_bytes(file)[:8]
            (values if is_json else lines).setdefault(file.stem, file)
    return lines, values, scans
