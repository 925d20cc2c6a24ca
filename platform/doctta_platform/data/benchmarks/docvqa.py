"""DocVQA. A question's words decide its domain. One domain is the source, another the target."""

import re
from collections import defaultdict
from dataclasses import replace

from doctta_platform.data.benchmarks.corpus import (
    Corpus,
    SplitIds,
    required_folder,
    set_validation_apart,
)
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import OUTSIDE
from doctta_platform.documents.text import text_document
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.readers.docvqa import Asked, read_ocr, read_page_texts, read_questions
from doctta_platform.readers.folders import files_under
from doctta_platform.readers.images import IMAGE_SUFFIXES, with_image
from doctta_platform.specs.data import DocVqaData, Split

_WHERE = "https://rrc.cvc.uab.es/?ch=17 (task 1: questions, OCR and images; registration is free)"
_CREDIT = "DocVQA is by Mathew, Karatzas and Jawahar (2021), under its publisher's terms."
_QUESTIONS = re.compile(r"(train|val|test)_v\d.*", re.IGNORECASE)
_TEXTS = "ocr_text_lower"
_DOMAIN_WORDS = {
    "E": "e-?mail|letter",
    "T": "table|list",
    "F": "figure|diagram",
    "L": "top|bottom|right|left|header|page number",
}


def domain_of(question: str) -> str | None:
    """The first whose words it has: "the table at the top" asks about a table."""
    found = (
        name
        for name, words in _DOMAIN_WORDS.items()
        if re.search(rf"(?i)\b({words})s?\b", question)
    )
    return next(found, None)


def open_docvqa(data: DocVqaData, images: bool, progress: Progress) -> Corpus:
    folder = required_folder(data, _WHERE)
    files = list(files_under(folder))
    scans = {file.stem: file for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    json_files = [file for file in files if file.suffix.lower() == ".json"]
    ocr = {file.stem: file for file in json_files}
    listed = (one for f in json_files if _QUESTIONS.fullmatch(f.stem) for one in read_questions(f))
    # The publisher has issued the same questions under two names.
    asked = list({(one.page, one.question.id): one for one in listed if one.answers}.values())
    if not asked:
        raise UserError(f"{folder} has no train_v1.0.json or val_v1.0.json; get them from {_WHERE}")

    texts = read_page_texts(ocr[_TEXTS]) if _TEXTS in ocr and data.text_only is not False else {}
    more_as_text = sum(one.page in texts for one in asked) > sum(one.page in ocr for one in asked)
    text_only = more_as_text if data.text_only is None else data.text_only
    readable = [one for one in asked if one.page in (texts if text_only else ocr)]
    if not readable:
        wanted = f"{_TEXTS}.json" if text_only else "OCR results"
        raise UserError(f"{folder} has no {wanted} for its questions' pages")
    by_page: dict[tuple[str, str | None], list[Asked]] = defaultdict(list)
    for one in readable:
        by_page[one.page, domain_of(one.question.text)].append(one)

    def pages_of(domain: str) -> list[str]:
        return sorted(page for page, its_domain in by_page if its_domain == domain)

    def split_by_rule() -> SplitIds:
        # A page with questions of both domains is the target's alone.
        target = pages_of(data.target_domain)
        source = sorted(set(pages_of(data.source_domain)) - set(target))
        if not target or len(source) < 2:
            counts = ", ".join(f"{name} {len(pages_of(name))}" for name in _DOMAIN_WORDS)
            raise UserError(
                f"{folder} has too few pages for {data.source_domain} to {data.target_domain};"
                f" pages by domain: {counts}"
            )
        count = min(max(round(data.validation_share * len(source)), 1), len(source) - 1)
        train, validation = set_validation_apart(source, count)
        return {"train": train, "validation": validation, "target": target}

    def read(name: str, split: Split, repairs: BoxRepairs) -> LabelledDocument:
        of_target = split == "target" and not data.development_pages
        domain = data.target_domain if of_target else data.source_domain
        if not (questions := by_page.get((name, domain))):
            raise UserError(f"page {name} is in the {split} split, but has no question of {domain}")
        document = text_document(name, texts[name]) if text_only else read_ocr(ocr[name], repairs)
        if images and not text_only:
            document = with_image(document, scans.get(name), ocr[name])
        return LabelledDocument(
            replace(document, questions=tuple(one.question for one in questions)),
            (OUTSIDE,) * len(document.words),
            answers=tuple(one.answers for one in questions),
        )

    notes = [f"Reading {_TEXTS}.json, which has no boxes (data.text_only)"] if text_only else []
    if len(readable) < len(asked):
        notes.append(f"Left out: {len(asked) - len(readable)} questions whose page has no OCR here")
    return Corpus(
        {one.page for one in readable}, split_by_rule, read, _CREDIT, not text_only, notes
    )
