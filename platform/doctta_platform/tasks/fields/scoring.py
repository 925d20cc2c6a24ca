"""Values right, wherever on the page they were found."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex
from rapidfuzz import fuzz, process

from doctta_platform.documents.alignment import squashed
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags import meanings_of, rounds_to, rows_in, values_in
from doctta_platform.documents.values import Conventions, conventions_of, normalise, readings
from doctta_platform.specs.fields import Fields, FieldSettings, tables_of
from doctta_platform.tasks.metrics import Counts, LabelScore
from doctta_platform.tasks.predictions import Prediction

ValueCounts = Mapping[str, Counts]
"""One document's, by field."""

# A mark between digits, or a minus before them, changes the number.
_IDLE_MARKS = regex.compile(r"(?!(?<=\d)\p{P}\d|^-\d)\p{P}|[\u0300-\u036f]")
_SAME_CELL = 80
"""The least likeness of a table's text to the true one, out of 100."""


@dataclass(frozen=True)
class ValueScores:
    """From 0 to 100."""

    f1: float
    documents_right: float
    """The share with every value right, and none made up."""
    fields: dict[str, LabelScore]

    @classmethod
    def of(cls, documents: Iterable[ValueCounts]) -> "ValueScores | None":
        by_field, right, count = defaultdict[str, Counts](Counts), 0, 0
        for document in filter(None, documents):
            right, count = right + all(one.is_perfect for one in document.values()), count + 1
            for name, counts in document.items():
                by_field[name] += counts
        if not count:
            return None
        fields = {name: LabelScore.of(counts) for name, counts in sorted(by_field.items())}
        return cls(sum(by_field.values(), Counts()).score, 100 * right / count, fields)

    def __str__(self) -> str:
        return f"{self.f1:.1f} value F1, {self.documents_right:.0f}% of documents wholly right"


def plain_text(text: str) -> str:
    """Without spaces, letter case, accents, and punctuation that does not change a number."""
    return _IDLE_MARKS.sub("", unicodedata.normalize("NFD", squashed(text))) or squashed(text)


def conventions_for(document: Document, fields: Iterable[FieldSettings]) -> Conventions:
    """Only dates and amounts need the document to be looked through."""
    return conventions_of(document) if any(one.type != "text" for one in fields) else Conventions()


def field_entities(
    name: str,
    settings: FieldSettings,
    document: Document,
    prediction: Prediction,
    conventions: Conventions | None = None,
) -> list[int]:
    """Of a single field, the surest entity that can be read as its type; else all of them."""
    indices = [n for n, entity in enumerate(prediction.entities) if entity.label == name]

    def merit(index: int) -> tuple[bool, float]:
        text = document.text_of_entity(prediction.entities[index])
        return bool(readings(text, settings, conventions)), prediction.confidences[index]

    return indices if settings.repeated or not indices else [max(indices, key=merit)]


class Truth:
    """A labelled document's values: a CSV's cells, or else the text of its annotated entities."""

    def __init__(self, labelled: LabelledDocument, fields: Fields) -> None:
        self._document, self._fields = labelled.document, fields
        self._column = cache(self._column_of)
        self._conventions = conventions_for(labelled.document, fields.values())
        self.values = {
            name: values_in(cell) for name, cell in labelled.fields.items() if name in fields
        }
        """A field that the labels say nothing about has no entry."""
        self.tables = {
            table: rows_in(labelled.fields, columns)
            for table, columns in tables_of(fields).items()
            if not columns.keys().isdisjoint(labelled.fields)
        }
        marked = defaultdict[str, list[str]](list)
        for entity in labelled.entities if fields else ():
            marked[entity.label].append(labelled.document.text_of_entity(entity))
        for name in fields.keys() - self.values.keys():
            if name in marked or (labelled.has_labels and not labelled.fields):
                self.values[name] = marked[name]

    def accepts(self, name: str, text: str) -> bool:
        if not self._fields[name].column:
            return any(self.is_same(name, text, true) for true in self.values[name])
        if self._fields[name].type != "text":
            return self._key(name, text) in self._column(name)
        cells, text = self._column(name), plain_text(text)
        return text in cells or bool(
            process.extractOne(text, cells, scorer=fuzz.ratio, score_cutoff=_SAME_CELL)
        )

    def counts(self, prediction: Prediction) -> dict[str, Counts]:
        """By field and by table, in which a row counts as one value."""
        names = (name for name in self.values if not self._fields[name].column)
        counts = {name: self._counts(name, self._found(name, prediction)) for name in names}
        for table, true in self.tables.items():
            marks = self.row_marks(table, prediction)
            counts[table] = Counts(sum(marks), len(marks), len(true))
        return counts

    def row_marks(self, table: str, prediction: Prediction) -> list[bool]:
        """Whether each row is a true one: its amounts and dates right, and its text nearly so."""
        rows, marks, entities = self.tables[table], [], prediction.entities
        # Rows are looked up by an amount or a date, since a table may have thousands.
        typed = [name for name in (rows[0] if rows else ()) if self._fields[name].type != "text"]
        by_key, left = defaultdict[Hashable, list[int]](list), set(range(len(rows)))
        for number, true in enumerate(rows):
            for key in self._true_keys(typed[-1], true[typed[-1]]) if typed else [None]:
                by_key[key].append(number)
        for row in prediction.rows_of(table).values():
            ours = {entities[n].label: self._document.text_of_entity(entities[n]) for n in row}
            like = by_key[self._key(typed[-1], ours.get(typed[-1], "")) if typed else None]
            free = (number for number in like if number in left)
            same = (
                n
                for n in free
                if all(self.is_same(c, ours.get(c, ""), rows[n][c]) for c in rows[n])
            )
            left.discard(found := next(same, -1))
            marks.append(found >= 0)
        return marks

    def _key(self, column: str, text: str) -> Hashable:
        return normalise(text, self._fields[column], self._conventions)

    def _true_keys(self, column: str, cell: str) -> set[Hashable]:
        meanings = meanings_of(cell.rstrip("% "), self._fields[column])
        return {meaning for _, meaning in meanings} or {None}

    def _column_of(self, name: str) -> set[Any]:
        if self._fields[name].type == "text":
            return set(map(plain_text, self.values[name]))
        return {key for cell in self.values[name] for key in self._true_keys(name, cell)} - {None}

    def _found(self, name: str, prediction: Prediction) -> list[str]:
        document = self._document
        chosen = field_entities(name, self._fields[name], document, prediction, self._conventions)
        return [document.text_of_entity(prediction.entities[index]) for index in chosen]

    def _counts(self, name: str, found: Sequence[str]) -> Counts:
        """A value counts once, however often it is written. A single field needs any one."""
        ours, true = (
            list({plain_text(text): text for text in texts}.values())
            for texts in (found, self.values[name])
        )
        right = sum(self.accepts(name, text) for text in ours)
        if not self._fields[name].repeated:
            return Counts(right, len(ours), min(len(true), 1))
        recalled = sum(any(self.is_same(name, text, one) for text in ours) for one in true)
        return Counts(recalled, recalled + len(ours) - right, len(true))

    def is_same(self, name: str, ours: str, theirs: str) -> bool:
        field = self._fields[name]
        if field.column and not (ours and theirs):
            return ours == theirs
        if field.column and field.type == "text":
            return fuzz.ratio(plain_text(ours), plain_text(theirs)) >= _SAME_CELL
        if field.column:
            return self._key(name, ours) in self._true_keys(name, theirs) - {None}
        if field.is_checked and (valid := normalise(ours, field)):
            ours = str(valid)
        for kind, meaning in meanings_of(theirs, field):
            typed = FieldSettings(type=kind, locale=field.locale)
            if field.type == "text" and not field.locale:
                # It comes back as it was written, so its reader may take it either way.
                if meaning in readings(ours, typed):
                    return True
            elif meaning == normalise(ours, typed, self._conventions):
                return True
        spelling = plain_text if field.type == "text" else squashed
        return spelling(ours) == spelling(theirs) or rounds_to(ours, theirs)
