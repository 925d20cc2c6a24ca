"""From each field's value, as a team's records have it, to tags on a document's words."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.documents.values import Value, readings
from doctta_platform.specs.fields import FieldSettings, FieldType

BETWEEN_VALUES = "|"

_MOST_WORDS = 7
_MOST_PLACES = 50
_WORDS_BEFORE = 4
_NAME_PART = re.compile(r"[^\W\d_]{2,}")
_INSIDE_A_NUMBER = re.compile(r"\d[.,/-]\d")
# A leading zero makes a number a code.
_BARE_AMOUNT = re.compile(r"\W{0,2}(?!0\d)\d[\d.,' ]*\W{0,2}")


@dataclass(frozen=True)
class Missing:
    """A value that the document's words do not spell."""

    document: str
    field: str
    value: str


def values_in(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, cell.split(BETWEEN_VALUES))))


def tag_fields(
    labelled: LabelledDocument, fields: Mapping[str, FieldSettings]
) -> tuple[LabelledDocument, list[Missing]]:
    """A value that stands in several places is tagged once: after its field's name, or first."""
    document = labelled.document
    finder, entities, taken, missing = _ValueFinder(document), [], set[int](), []
    wanted = [(name, value) for name, cell in labelled.fields.items() for value in values_in(cell)]
    # Longest first, so that a postcode cannot take its words from the address.
    for name, value in sorted(wanted, key=lambda pair: -len(pair[1])):
        found = finder.find(value, fields.get(name, FieldSettings()))
        places = [place for place in found if place and taken.isdisjoint(place)][:_MOST_PLACES]
        if not places:
            missing.append(Missing(document.id, name, value))
            continue
        place = max(places, key=lambda place: _named_before(document, place.start, name))
        entities.append(Entity(name, tuple(place)))
        taken.update(place)
    tags = tuple(tags_in_order(entities, range(len(document.words))))
    return replace(labelled, tags=tags), missing


def _named_before(document: Document, word: int, name: str) -> int:
    """How many words of the field's name stand just before the word."""
    before = " ".join(document.words[max(word - _WORDS_BEFORE, 0) : word + 1])
    return len(
        set(_NAME_PART.findall(name.casefold())) & set(_NAME_PART.findall(before.casefold()))
    )


class _ValueFinder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._places: dict[FieldSettings, dict[Value, list[range]]] = {}

    def find(self, value: str, field: FieldSettings) -> list[range]:
        kind = field.type if field.type != "text" else _apparent_type(value)
        typed = FieldSettings(type=kind, locale=field.locale)
        if kind == "text" or not (meanings := readings(value, typed)):
            return self._spelt.find(value)
        if typed not in self._places:
            self._places[typed] = {}
            for meaning, place in self._all_of(typed):
                self._places[typed].setdefault(meaning, []).append(place)
        # A date or an amount that is nearly the same is another one, so none is matched loosely.
        return next(filter(None, map(self._places[typed].get, meanings)), [])

    @cached_property
    def _spelt(self) -> WordFinder:
        return WordFinder(self._document.words)

    def _all_of(self, field: FieldSettings) -> Iterator[tuple[Value, range]]:
        """Each reading of each run of words, unless a part of the run reads the same."""
        document = self._document
        numeric = [any(map(str.isdecimal, word)) for word in document.words]
        seen: dict[range, set[Value]] = {}
        for length in range(1, _MOST_WORDS + 1):
            shorter, seen = seen, {}
            for start in range(len(numeric) - length + 1):
                place = range(start, start + length)
                if not any(numeric[start : place.stop]):
                    continue
                seen[place] = shorter.get(place[1:], set()) | shorter.get(place[:-1], set())
                if self._cuts_a_value(place):
                    continue
                found = readings(document.text_of(place), field)
                for meaning in found[:1] if field.locale else found:
                    if meaning not in seen[place]:
                        seen[place].add(meaning)
                        yield meaning, place

    def _cuts_a_value(self, place: range) -> bool:
        """Plain text is split at punctuation, and the 50 of 1,234.50 is no amount."""
        if not self._document.offsets:
            return False
        text, (start, end) = self._document.text, self._document.characters_of(place)
        before = _INSIDE_A_NUMBER.search(text, max(start - 2, 0), start + 2)
        return bool(before and before.start() < start) or bool(
            _INSIDE_A_NUMBER.match(text, end - 1)
        )


def _apparent_type(value: str) -> FieldType:
    """For a field declared as text, or not at all."""
    numeric = not value.isdecimal() and not any(map(str.isalpha, value))
    if numeric and readings(value, FieldSettings(type="date")):
        return "date"
    return "amount" if _BARE_AMOUNT.fullmatch(value) else "text"
