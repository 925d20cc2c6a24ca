"""Made-up forms in FUNSD's layout: a title, then lines of a question and its answer."""

import json
import random

from doctta_platform.documents.document import Document, LabelledDocument, Page

TITLES = ["ORDER FORM", "FAX COVER", "TEST REPORT"]
ANSWERS = {
    "Date:": ["12 May 1998", "3 June 2001", "today"],
    "Total:": ["450", "19 dollars", "7 20"],
    "Ship to:": ["north depot", "main office", "dock 4"],
    "Item:": ["paper", "blue ink", "steel clips"],
}
WIDTH = 600


def make_form(seed, lines):
    rng = random.Random(seed)
    form = []

    def add(label, text, left, top):
        words = []
        for word in text.split():
            right = left + 7 * len(word)
            words.append({"text": word, "box": [left, top, right, top + 12]})
            left = right + 5
        form.append({"label": label, "words": words})
        return left

    add("header", rng.choice(TITLES), 240 + rng.randrange(20), 20)
    for line in range(lines):
        question, top = rng.choice(list(ANSWERS)), 60 + 24 * line
        end = add("question", question, 40 + rng.randrange(10), top)
        add("answer", rng.choice(ANSWERS[question]), end + 20 + rng.randrange(30), top)
    add("other", f"page {seed % 9}", 500, 80 + 24 * lines)
    return {"form": form, "width": WIDTH, "height": 120 + 24 * lines}


def write_form(file, form):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(form))
    return file


def write_benchmark(folder, pages=30):
    """The first third of the pages are the sparse ones."""
    for page in range(pages):
        form = make_form(page, lines=2 if page < pages // 3 else 6 + page % 3)
        write_form(folder / "training_data" / "annotations" / f"{page:05d}.json", form)
    return folder


def document_of(words, name="page", columns=8):
    """The words on a regular grid."""
    rows = len(words) // columns + 1
    boxes = []
    for index in range(len(words)):
        left, top = index % columns * 1000 / columns, index // columns * 1000 / rows
        boxes.append((left, top, left + 900 / columns, top + 500 / rows))
    return Document(name, tuple(words), tuple(boxes), (0,) * len(words), (Page(600, 24 * rows),))


def labelled_of(words, tags, name="page"):
    return LabelledDocument(document_of(words, name), tuple(tags))
