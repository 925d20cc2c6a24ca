"""Results as Label Studio tasks with predictions. Once checked, `data add` reads their export."""

import base64
from collections.abc import Iterator
from typing import Any

from doctta_platform.documents.document import Box, Document
from doctta_platform.documents.identity import content_key
from doctta_platform.inference.results import Result, marked_entities
from doctta_platform.readers.formats.label_studio import BETWEEN_LINES, PERCENT
from doctta_platform.readers.scans.scan import as_preview
from doctta_platform.reports.drawing import picture_of
from doctta_platform.reports.sheets import Sheet, marks_on, sheets_of


def tasks_of(document: Document, result: Result) -> Iterator[dict[str, Any]]:
    """One for a text, or one for each page. The image is in the task, so it needs no storage."""
    confidences = [one.confidence for one in result.entities]
    confidences += [one.confidence for one in result.answers if one.words]
    scored = list(zip(marked_entities(result), confidences, strict=True))

    def task(data: dict[str, Any], regions: list[dict[str, Any]]) -> dict[str, Any]:
        prediction = {
            "model_version": f"{result.model} {result.version or ''}".strip(),
            "score": min((region["score"] for region in regions), default=0.0),
            "result": regions,
        }
        return {"data": {"document": document.id, **data}, "predictions": [prediction]}

    if not document.pages:
        spans = []
        for number, (entity, score) in enumerate(scored):
            ((start, end),) = document.span_of(entity).pieces
            value = {
                "start": start,
                "end": end,
                "text": document.text[start:end],
                "labels": [entity.label],
            }
            spans.append(_region(f"e{number}", "text", "labels", value, score))
        yield task({"text": document.text}, spans)
        return
    whole = {"pages": len(document.pages), "key": content_key(document)}
    for sheet in sheets_of(document):
        regions = [
            _region(
                f"e{number}{BETWEEN_LINES}{line}",
                "image",
                "rectanglelabels",
                _rectangle(box, sheet, entity.label),
                score,
            )
            | {"original_width": sheet.width, "original_height": sheet.height}
            for number, (entity, score) in enumerate(scored)
            for mark in marks_on(sheet, document, [entity])
            for line, box in enumerate(mark.boxes)
        ]
        yield task(_page_data(document, sheet) | whole, regions)


def _region(name: str, on: str, kind: str, value: dict[str, Any], score: float) -> dict[str, Any]:
    return {
        "id": name,
        "from_name": "label",
        "to_name": on,
        "type": kind,
        "value": value,
        "score": score,
    }


def _rectangle(box: Box, sheet: Sheet, label: str) -> dict[str, Any]:
    # A little room, so that a word without width or height is still inside.
    left, right = (PERCENT * side / sheet.width for side in (box[0] - 0.5, box[2] + 0.5))
    top, bottom = (PERCENT * side / sheet.height for side in (box[1] - 0.5, box[3] + 0.5))
    x, y = max(left, 0), max(top, 0)
    size = {"width": min(right, PERCENT) - x, "height": min(bottom, PERCENT) - y}
    return {"x": x, "y": y, **size, "rotation": 0, "rectanglelabels": [label]}


def _page_data(document: Document, sheet: Sheet) -> dict[str, Any]:
    image = sheet.image or as_preview(picture_of(sheet, document))
    return {
        "image": f"data:image/jpeg;base64,{base64.b64encode(image).decode()}",
        "page": sheet.number + 1,
        **vars(document.pages[sheet.number]),
        "words": [document.words[word] for word in sheet.boxes],
        "boxes": [document.boxes[word] for word in sheet.boxes],
    }
