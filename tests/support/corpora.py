"""Made-up receipts, questions and time expressions, each in its publisher's layout."""

import random

from PIL import Image, ImageDraw, ImageFilter

from support.forms import ANSWERS, make_form, write_benchmark, write_form
from support.vrdu import write_registrations

SHOPS = ["north depot", "main office", "blue ink"]
MONTHS = ["May", "June"]
DOMAIN_PHRASES = {
    "E": "in the letter",
    "T": "in the table",
    "F": "in the figure",
    "L": "at the top",
}


def write_receipts(folder, count=24):
    """The first eight are blurred and tinted."""
    lines_in, values_in = (folder / f"0325updated.task{task}train(626p)" for task in (1, 2))
    for number in range(count):
        rng, name = random.Random(number), f"X{number:05d}"
        values = {
            "company": rng.choice(SHOPS).upper(),
            "address": f"DOCK {rng.randrange(9)}, STEEL CLIPS",
            "date": f"{rng.randrange(1, 9)} {rng.choice(MONTHS)} 2001",
            "total": f"{rng.randrange(1, 9)}.20",
        }
        rows = [[values["company"]], [values["address"]], [f"DATE:{values['date']}"]]
        rows += [["PAPER", values["total"]], ["TOTAL", values["total"]]]
        scan, lines = Image.new("RGB", (300, 200), "pink" if number < 8 else "white"), []
        for row, texts in enumerate(rows):
            for column, text in enumerate(texts):
                left, top = 20 + 150 * column, 20 + 30 * row
                right, bottom = left + 7 * len(text), top + 12
                ImageDraw.Draw(scan).text((left, top), text, "black")
                lines.append(f"{left},{top},{right},{top},{right},{bottom},{left},{bottom},{text}")
        write_form(values_in / f"{name}.txt", values)
        lines_in.mkdir(exist_ok=True)
        (lines_in / f"{name}.txt").write_text("\n".join(lines))
        scan.filter(ImageFilter.GaussianBlur(2 * (number < 8))).save(lines_in / f"{name}.jpg")
    return folder


def ocr_of(form):
    def word(text, box):
        left, top, right, bottom = box
        return {"text": text, "boundingBox": [left, top, right, top, right, bottom, left, bottom]}

    lines = [{"words": [word(**one) for one in entity["words"]]} for entity in form["form"]]
    page = {"width": form["width"], "height": form["height"], "lines": lines}
    return {"status": "Succeeded", "recognitionResults": [page]}


def write_questions(folder, pages=48):
    """Each page has two questions of one domain: for its first answer, and for its title."""
    questions = []
    for number in range(pages):
        form, name = make_form(number, lines=2 + number % 3), f"page{number:03d}_1"
        write_form(folder / "train" / "ocr_results" / f"{name}.json", ocr_of(form))
        title, key, value = (" ".join(w["text"] for w in one["words"]) for one in form["form"][:3])
        where = list(DOMAIN_PHRASES.values())[number % 4]
        for asked, answer in ((key.rstrip(":"), value), ("form", title)):
            question = {"question": f"{asked} {where}?", "answers": [answer]}
            questions.append(
                question | {"questionId": len(questions), "image": f"documents/{name}.png"}
            )
    write_form(folder / "train" / "train_v1.0.json", {"data": questions})
    return folder


def _report(seed, sentences):
    rng, text, spans = random.Random(seed), "", []
    for _ in range(sentences):
        text += f"Ship {rng.choice(ANSWERS['Item:'])} "
        for label, word in (("Month-Of-Year", rng.choice(MONTHS)), ("Year", "1998")):
            if rng.random() < 0.8:
                spans.append((label, len(text), len(text) + len(word)))
                text += f"{word} "
        text += "to dock. "
    entities = "".join(
        f"<entity><id>{number}@e</id><span>{start},{end}</span><type>{label}</type></entity>"
        for number, (label, start, end) in enumerate([*spans, ("Event", 0, 4)])
    )
    return text, f"<data><annotations>{entities}</annotations></data>"


def write_time_corpus(folder):
    """Twelve news texts, and four reports of which the last has no labels."""
    for number in range(16):
        name, (text, labels) = f"text #{number:02d}", _report(number, sentences=5)
        files = {f"test_text/time/Food/{name}/{name}": text}
        if number < 12:
            files = {f"timeml/News/{name}.tml": f"<TimeML><TEXT>{text}</TEXT></TimeML>"}
        if number < 15:
            part = "practice_data/time/News" if number < 12 else "test_data/time/Food"
            files[f"{part}/{name}/{name}.TimeNorm.gold.completed.xml"] = labels
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(content)
    return folder


CORPORA = {
    "funsd": (write_benchmark, ["data.target_pages=10", "data.validation_pages=4"]),
    "sroie": (write_receipts, ["data.target_pages=8", "data.validation_pages=4"]),
    "docvqa": (write_questions, ["data.validation_share=0.25"]),
    "semeval-time": (write_time_corpus, ["data.validation_pages=3"]),
    "vrdu-registration": (
        write_registrations,
        ["data.source_pages=12", "data.validation_pages=3", "data.target_pages=8"],
    ),
}
