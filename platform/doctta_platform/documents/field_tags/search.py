"""One document's values, each with its candidate places. It is all that choosing needs."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags.candidates import Finder
from doctta_platform.documents.field_tags.evidence import (
    Context,
    Surroundings,
    named_by,
    surroundings_of,
)
from doctta_platform.documents.field_tags.page import Cell, Page, Place
from doctta_platform.documents.field_tags.sheet import values_in
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import FieldSettings

_MOST_PLACES = 200
_MOST_ROWS = 50
_LONGEST_GUESS = 30
_SHORT_VALUE = 3
_CUT_FROM_A_PHRASE = 0.1
_IN_A_ROW = 0.2
_IN_THE_COLUMN = 0.6
_CLEARLY_NAMED = 0.3


@dataclass(frozen=True, eq=False)
class Candidate:
    entity: Entity
    tokens: frozenset[int]
    flaw: float
    merit: float
    """From this document's keys and rows."""
    context: Context
    page: int
    box: tuple[float, float, float, float]
    """Of the cell that it begins in."""
    in_a_row: bool
    """Its line has a value of another repeated field."""
    after_words: bool
    text: str


@dataclass(frozen=True)
class Wanted:
    name: str
    value: str
    repeated: bool
    may_differ: bool
    """Its candidates may be different numbers or dates."""
    candidates: list[Candidate]
    near: list[Entity]
    """Words that may be the value, misread."""


@dataclass(frozen=True)
class Search:
    wanted: list[Wanted]
    contexts: Counter[int]
    """Of all the document's tokens."""
    others: list[tuple[tuple[int, ...], Context]]
    """If a value was not found: the words from each token to its cell's end, and its context."""


def search(
    labelled: LabelledDocument, fields: Mapping[str, FieldSettings], taken: set[int]
) -> Search:
    """No value is looked for in the words that are `taken`."""
    page = Page(labelled.document)
    finder, around = Finder(page), surroundings_of(page)
    settings = {name: fields.get(name, FieldSettings()) for name in labelled.fields}
    found = {
        (name, value): finder.find(value, settings[name])
        for name, cell in labelled.fields.items()
        for value in values_in(cell)
    }
    in_tables = {name for name, field in settings.items() if field.repeated}
    rows: dict[int, set[tuple[str, int]]] = {}
    columns: dict[str, dict[str, list[Cell]]] = {}
    for (name, value), one in found.items():
        for place in one.flaws if name in in_tables else ():
            rows.setdefault(_line_of(page, place), set()).add((name, place[0]))
            columns.setdefault(name, {}).setdefault(value, []).append(page.cell_of(place[0]))

    def candidate(name: str, place: Place, flaw: float) -> Candidate:
        here, cell = around[_first_key(page, place)], page.cell_of(place[0])
        # A table's values share their lines with each other, and not with the document's totals.
        row = rows.get(_line_of(page, place), ())
        in_a_row = any(other != name and token not in place for other, token in row)
        merit = named_by(name, here) + _IN_A_ROW * in_a_row * (1 if name in in_tables else -1)
        merit += _IN_THE_COLUMN * _share_above_or_below(cell, columns.get(name, {}).values())
        return Candidate(
            page.entity(name, place),
            frozenset(place),
            flaw + _CUT_FROM_A_PHRASE * _goes_on(page, place),
            merit,
            here.context,
            cell.page,
            cell.box,
            in_a_row,
            bool(here.key),
            "".join(page.tokens[index].key for index in place),
        )

    wanted = []
    # A field's guesses are the same for each of its values, so only the first takes them.
    named: dict[str, list[Place]] = {}
    guessed: set[str] = set()
    for (name, value), one in found.items():
        places = sorted(one.flaws, key=one.flaws.__getitem__)[:_MOST_PLACES]
        candidates = [candidate(name, place, one.flaws[place]) for place in places]
        candidates = [each for each in candidates if taken.isdisjoint(each.entity.words)]
        near = one.near
        if not candidates:
            if name not in named:
                named[name] = _named_places(page, around, name)
                near = near + named[name]
            if not (near or named[name] or name in guessed):
                guessed.add(name)
                near = list(finder.all_of(settings[name].type, settings[name].locale))
        entities = [page.entity(name, place) for place in near]
        wanted.append(Wanted(name, value, name in in_tables, one.may_differ, candidates, entities))
    contexts = Counter(way for one in around.values() for way in one.context)
    lacks_one = not all(one.candidates for one in wanted)
    others = [
        (page.entity("", _rest_of_cell(page, n)).words, around[n].context)
        for n in around
        if lacks_one
    ]
    return Search(wanted, contexts, others)


def is_short(candidate: Candidate) -> bool:
    """Such a value recurs by chance."""
    return len(candidate.text) <= _SHORT_VALUE or not candidate.text.strip("0.,")


def _first_key(page: Page, place: Place) -> int:
    return next(index for index in place if page.tokens[index].key)


def _line_of(page: Page, place: Place) -> int:
    """The first cell on it."""
    cell = page.tokens[place[0]].cell
    while (left := page.cells[cell].left) is not None:
        cell = left
    return cell


def _share_above_or_below(cell: Cell, of_each_value: Collection[list[Cell]]) -> float:
    """Of a field's values, those that may stand in this cell's column."""
    left, _, right, _ = cell.box
    sample = list(of_each_value)[:_MOST_ROWS]
    there = (any(one.box[0] < right and left < one.box[2] for one in own) for own in sample)
    return sum(there) / max(len(sample), 1)


def _goes_on(page: Page, place: Place) -> bool:
    """Whether more words follow it in its cell."""
    rest = range(place[-1] + 1, page.cell_of(place[-1]).tokens.stop)
    return any(page.tokens[index].key for index in rest[:2])


def _rest_of_cell(page: Page, token: int) -> Place:
    return tuple(range(token, page.cell_of(token).tokens.stop)[:_LONGEST_GUESS])


def _named_places(page: Page, around: Mapping[int, Surroundings], name: str) -> list[Place]:
    """What follows the column's name, or stands under it."""
    return [
        _rest_of_cell(page, n) for n, one in around.items() if named_by(name, one) >= _CLEARLY_NAMED
    ]
