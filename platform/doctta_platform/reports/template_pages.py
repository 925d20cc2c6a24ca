"""A template for the report: its example's pages, with each slot drawn on them."""

from dataclasses import dataclass, replace

from doctta_platform.documents.document import Document
from doctta_platform.reports.sheets import Mark, Sheet, marks_on, sheets_of
from doctta_platform.templates.summary import SlotSummary, TemplateSummary

NO_FIELD = "no field"
_MOST_SHEETS = 3


@dataclass(frozen=True)
class DrawnSheet:
    document: Document
    sheet: Sheet
    marks: list[tuple[Mark, bool]]
    """Each slot, and whether it was given a field."""


@dataclass(frozen=True)
class TemplatePage:
    documents: int
    slots: list[tuple[SlotSummary, str]]
    """Each with what the example has in it."""
    sheets: list[DrawnSheet]
    """The first, and others that hold a field."""


def template_page(template: TemplateSummary, example: Document) -> TemplatePage:
    entities = [replace(one.example, label=one.field or NO_FIELD) for one in template.slots]
    drawn = [
        DrawnSheet(
            example, one, [(m, m.label != NO_FIELD) for m in marks_on(one, example, entities)]
        )
        for one in sheets_of(example)
    ]
    shown = [one for one in drawn if not one.sheet.number or any(given for _, given in one.marks)]
    slots = [(one, example.text_of_entity(one.example)) for one in template.slots]
    return TemplatePage(template.documents, slots, shown[:_MOST_SHEETS])
