"""Made-up forms in both of VRDU's layouts."""

import gzip
import json
import lzma

WIDTH, HEIGHT = 2000, 2500
NAMES = ["north depot", "main office", "blue ink"]


def tokens_of(lines):
    """Each keeps the space or the line break that follows it."""
    return [
        [word + " \n"[column == len(words) - 1], left, top, left + 80, top + 20]
        for row, words in enumerate(map(str.split, lines))
        for column, word in enumerate(words)
        for left, top in [(100 + 100 * column, 100 + 40 * row)]
    ]


def registration(template, number, filler=0):
    """Its file's name, its pages' lines, and its values. The second page repeats the number."""
    values = {
        "registrant_name": NAMES[number % 3],
        "registration_num": str(4000 + number),
        "file_date": f"May {number + 1}, 1998",
    }
    if template == "Amendment":
        values["signer_title"] = "Clerk"
    elif number % 2:
        values["signer_name"] = "Ann Lee"
    lines = [f"{label.split('_')[1]}: {value}" for label, value in values.items()]
    first = [template, *(reversed(lines) if template == "Amendment" else lines)]
    second = [f"num: {4000 + number}", *["the rest is only small print for all to skip"] * filler]
    return f"199805{number:02d}_{values['registrant_name']}_{template}.pdf", [first, second], values


def published(filename, pages, values, size=(WIDTH, HEIGHT)):
    def page(number, lines):
        tokens = [
            {"text": text, "bbox": [number, *(at / size[i % 2] for i, at in enumerate(box))]}
            for text, *box in tokens_of(lines)
        ]
        dimension = {"width": size[0], "height": size[1]}
        return {"page_id": number, "dimension": dimension, "tokens": tokens, "lines": []}

    def mark(text):
        return [f"{text}\n", [0, 0.1, 0.1, 0.2, 0.2], [[0, 5]]]

    line_item = [["channel", "sub_amount"], [[mark("KABC"), mark("$5.00")]]]
    return {
        "filename": filename,
        "file_path": f"./pdfs/{filename}",
        "ocr": {"text": "", "pages": [page(*one) for one in enumerate(pages)]},
        "annotations": [line_item, *([label, [mark(text)]] for label, text in values.items())],
    }


def copied(filename, pages, values):
    return {
        "filename": filename,
        "pages": [{"width": WIDTH, "height": HEIGHT, "tokens": tokens_of(one)} for one in pages],
        "fields": [
            {"label": label, "text": text, "page": 0, "tokens": []}
            for label, text in values.items()
        ],
    }


def write_lines(file, forms):
    file.parent.mkdir(parents=True, exist_ok=True)
    with {".gz": gzip.open, ".xz": lzma.open}.get(file.suffix, open)(file, "wt") as stream:
        stream.writelines(f"{json.dumps(form)}\n" for form in forms)
    return file


def write_registrations(folder, filler=0):
    """Twelve of each of two templates, as the publisher's repository has them."""
    forms = (
        published(*registration(template, number, filler))
        for template in ("Short-Form", "Amendment")
        for number in range(12)
    )
    write_lines(folder / "registration-form" / "main" / "dataset.jsonl.gz", forms)
    return folder
