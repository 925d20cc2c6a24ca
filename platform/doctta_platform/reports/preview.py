"""A result's pages and marks as JSON, for a browser to draw."""

import base64
from collections.abc import Sequence
from typing import Any

from doctta_platform.documents.document import Document
from doctta_platform.inference.results import Result, marked_entities
from doctta_platform.reports.sheets import colours_for, marks_on, sheets_of


def preview_of(document: Document, result: Result, labels: Sequence[str]) -> list[dict[str, Any]]:
    colours = colours_for([*labels, *(question.text for question in document.questions)])
    return [
        {
            "width": sheet.width,
            "height": sheet.height,
            "image": sheet.image and base64.b64encode(sheet.image).decode(),
            "words": [
                {"index": n, "text": document.words[n], "box": box}
                for n, box in sheet.boxes.items()
            ],
            "marks": [
                vars(mark) | {"colour": colours[mark.label]}
                for mark in marks_on(sheet, document, marked_entities(result))
            ],
        }
        for sheet in sheets_of(document)
    ]
