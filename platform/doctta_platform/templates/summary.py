"""The templates that were found, for a person to look at."""

from dataclasses import dataclass

from doctta_platform.documents.tags import Entity


@dataclass(frozen=True)
class SlotSummary:
    key: str
    """The printed words beside it. Empty where it is known by its place on the page."""
    side: str
    field: str | None
    sure: float | None
    """The mean chance of the field's value, over the template's documents."""
    example: Entity
    """What the example has in it."""


@dataclass(frozen=True)
class TemplateSummary:
    documents: int
    example: str
    """The id of the document whose values are surest."""
    slots: list[SlotSummary]


@dataclass(frozen=True)
class PileSummary:
    templates: list[TemplateSummary]
    """The largest few."""
    template_count: int
    documents: int
    without_template: int
    note: str = ""
    """What the fields were recognised by, if that was less than usual."""

    def __str__(self) -> str:
        count, loose = self.template_count, self.without_template
        found = f"Found {count or 'no'} template{'s' * (count != 1)} in {self.documents} documents"
        return f"{found}{f'; {loose} fit none' * bool(count and loose)}. {self.note}".strip()
