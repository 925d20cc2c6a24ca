"""From each field's value, as a team's records have it, to tags on a document's words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property

from doctta_platform.documents.alignment import WordFinder, squashed
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity, entities_of, tags_in_order
from doctta_platform.documents.values import Value, readings
from doctta_platform.specs.fields import FieldSettings, FieldType

BETWEEN_VALUES = "|"

_MOST_WORDS = 7
_MOST_PLACES = 50
_CODE_SHARE = 1 / 3
_LOOK_ALIKES = str.maketrans("oilsb", "01158")
_SHORT_VALUE = 3
_FRACTION = re.compile(r"\d[.,]\d+(?![\d%])")
_WORDS_BEFORE = 4
_NAME_PART = re.compile(r"[^\W\d_]{2,}")
_INSIDE_A_NUMBER = re.compile(r"\d[.,/-]\d")
# A leading zero makes a number a code.
_BARE_AMOUNT = re.compile(r"[^\w+]{0,2}(?!0\d)\d[\d.,'\u2019 ]*\W{0,2}")
_BARE_DATE = re.compile(r"[\d\W]*([^\W\d]+[\d\W]+)?")
# What a spreadsheet makes of a number or a date whose cell has the wrong format.
_EXPONENT = re.compile(r"-?\d([.,]\d+)?[eE][+-]\d\d?")
_DAY_NUMBER = re.compile(r"[2-5]\d{4}")
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)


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
    """Tags each value where it stands. The document's tags of other labels stay."""
    document, columns = labelled.document, set(map(str.casefold, labelled.fields))
    entities = [one for one in entities_of(labelled.tags) if one.label.casefold() not in columns]
    finder, taken = _ValueFinder(document), {word for one in entities for word in one.words}
    missing, further = [], []

    def tag(name: str, place: range) -> None:
        entities.append(Entity(name, tuple(place)))
        taken.update(place)

    wanted = [(name, value) for name, cell in labelled.fields.items() for value in values_in(cell)]
    # Longest first, so that a postcode cannot take its words from the address.
    for name, value in sorted(wanted, key=lambda pair: -len(pair[1])):
        field = fields.get(name, FieldSettings())
        places = [at for at in finder.find(value, field) if at and taken.isdisjoint(at)]
        if not (places := places[:_MOST_PLACES]):
            missing.append(Missing(document.id, name, value))
            continue
        tag(name, max(places, key=lambda at: _named_before(document, at.start, name)))
        # Nothing says which copy of a total is the one, and a model that is taught to pass over
        # the others learns to find none. But a short value recurs by chance.
        if not field.repeated:
            further += [(name, at) for at in places if len(document.text_of(at)) > _SHORT_VALUE]
    claims = Counter(word for _, place in further for word in place)
    for name, place in further:
        if taken.isdisjoint(place) and all(claims[word] == 1 for word in place):
            tag(name, place)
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
        meanings = meanings_of(value, field)
        for kind, meaning in meanings:
            typed = FieldSettings(type=kind, locale=field.locale)
            if places := self._places_of(typed).get(meaning):
                # 19.00 is sooner the 19.00 than the 19 of a quantity or of 19%.
                exact = [at for at in places if _FRACTION.search(self._document.text_of(at))]
                return (exact if kind == "amount" else []) or places
        if meanings and field.type != "text":
            return []
        places = self._spelt.find(value)
        if meanings or len(_digits(value)) >= _CODE_SHARE * len(value):
            # A number or a code that is nearly the same is another one.
            return [at for at in places if _same_digits(value, self._document.text_of(at))]
        return places

    def _places_of(self, typed: FieldSettings) -> dict[Value, list[range]]:
        if typed not in self._places:
            self._places[typed] = {}
            for meaning, place in self._all_of(typed):
                self._places[typed].setdefault(meaning, []).append(place)
        return self._places[typed]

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


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, unicodedata.normalize("NFKC", text)))


def _same_digits(value: str, on_page: str) -> bool:
    """Or with letters in place of the digits that look like them, as OCR has it."""
    spelt = (squashed(text).translate(_LOOK_ALIKES) for text in (value, on_page))
    return _digits(value) == _digits(on_page) or next(spelt) == next(spelt)


def meanings_of(cell: str, field: FieldSettings) -> list[tuple[FieldType, Value]]:
    """The dates and amounts that a CSV's cell may stand for, the likeliest first.

    In a field of text, only a cell that is nothing but a date or a number has any.
    """
    cell = " ".join(unicodedata.normalize("NFKC", cell).split())
    if _EXPONENT.fullmatch(cell):
        cell = format(Decimal(cell.replace(",", ".")), "f")
    meanings: list[tuple[FieldType, Value]] = []
    looks = {"date": _BARE_DATE.fullmatch(cell), "amount": _BARE_AMOUNT.fullmatch(cell)}
    for kind in ("amount", "date"):
        if field.type == kind or (field.type == "text" and looks[kind]):
            typed = FieldSettings(type=kind, locale=field.locale)
            found = readings(cell, typed)
            # An amount may be written as a program does, 1.234, whatever the locale.
            found = found[:1] if kind == "date" and field.locale else found
            meanings += [(typed.type, meaning) for meaning in found]
    if field.type != "amount" and _DAY_NUMBER.fullmatch(cell):
        meanings.append(("date", _SPREADSHEET_DAY_ZERO + timedelta(int(cell))))
    return meanings
