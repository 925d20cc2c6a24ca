"""What labelled documents show of a column. It holds no text, so it can be shared."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev
from zlib import crc32

import regex

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tables.lines import Line, Lines, Piece
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.word_parts import key_of
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.settings import Settings

Heading = tuple[int, ...]
"""Short hashes of its runs of three letters."""

_MOST_HEADINGS = 12
_LINES_UP = 3
_A_COUNT = 0.98
_AS_MONEY, _BARE = regex.compile(r"\p{Sc}"), regex.compile(r"^-?\d+$")


class ColumnHabits(Settings):
    place: float
    """Where it stands across the page."""
    size: float
    spread: float
    """The mean and the deviation of `size_of` its cells."""
    plain: float
    """The share of its cells that are `is_plain`."""
    headings: tuple[Heading, ...] = ()
    is_money: bool = False
    """It had fractions or a currency."""

    def fit(self, cells: Sequence[float | str]) -> float:
        """In nats: about 0.5 for cells like its own."""
        distances = ((size_of(one) - self.size) / (self.spread + 0.1) for one in cells)
        far = fmean(min(distance**2 / 2, 3) for distance in distances)
        # Prices may happen to be round, but names are never numbers.
        weight = 4 if isinstance(cells[0], str) else 1.5
        unlike = (fmean(map(is_plain, cells)) - self.plain) ** 2
        return 0.8 - 0.7 * far - weight * unlike

    def misfit_of_form(self, amounts: Sequence[str]) -> float:
        """In nats. Money is seldom written as a bare number, and a count never with a currency."""
        form = _BARE if self.is_money else _AS_MONEY
        return 2 * fmean(bool(form.search(text)) for text in amounts)


def size_of(cell: float | str) -> float:
    return math.log10(1 + (len(cell) if isinstance(cell, str) else abs(cell)))


def is_plain(cell: float | str) -> bool:
    """A whole number, or text that is mostly letters."""
    return 2 * sum(map(str.isalpha, cell)) > len(cell) if isinstance(cell, str) else not cell % 1


def heading_from(text: str) -> Heading:
    words = "".join(one if one.isalpha() else " " for one in text).split()
    padded = [f" {key_of(word)} " for word in words]
    runs = {word[n : n + 3] for word in padded for n in range(len(word) - 2)}
    return tuple(sorted({crc32(run.encode()) % 1024 for run in runs}))


def likeness(one: Heading, other: Heading) -> float:
    return len({*one} & {*other}) / math.sqrt(len(one) * len(other) or 1)


def heading_over(lines: Lines, heading: Line | None, stack: Piece) -> str:
    """The words that overlap it or, failing those, stand just beside it."""
    for reach in (0, 2 * heading.height) if heading else ():
        wide = stack.widened(reach)
        if words := [w for w in heading.words if wide.overlaps(lines.piece([w]))]:  # type: ignore[union-attr]
            return lines.text_of(words)
    return ""


def habits_of(documents: Iterable[LabelledDocument], fields: Fields) -> dict[str, ColumnHabits]:
    cells, places = defaultdict[str, list[float | str]](list), defaultdict[str, list[float]](list)
    headings = defaultdict[str, Counter[Heading]](Counter)
    money = set[str]()
    columns = {name: field for name, field in fields.items() if field.column}
    for labelled in documents if columns else ():
        lines = Lines(labelled.document, next(iter(columns.values())).locale)
        line_of = {word: line.index for line in lines.all for word in line.words}
        own = defaultdict[str, list[Entity]](list)
        for entity in (one for one in labelled.entities if one.label in columns):
            own[entity.label].append(entity)
            text = labelled.document.text_of_entity(entity)
            is_amount = columns[entity.label].type == "amount"
            if is_amount and _AS_MONEY.search(text):
                money.add(entity.label)
            cells[entity.label] += lines.amounts_in(text)[:1] if is_amount else [text]
        top = min((line_of[one.words[0]] for some in own.values() for one in some), default=0)
        above = lines.all[max(top - _LINES_UP, 0) : top]
        heading = next((one for one in reversed(above) if len(one.texts) > 1), None)
        for name, entities in own.items():
            words = [lines.piece([word]) for one in entities for word in one.words]
            stack = Piece((), min(one.left for one in words), max(one.right for one in words))
            places[name].append((stack.left + stack.right) / 2)
            headings[name][heading_from(heading_over(lines, heading, stack))] += 1
    return {
        name: ColumnHabits(
            place=round(fmean(places[name])),
            size=round(fmean(map(size_of, own_cells)), 2),
            spread=round(pstdev(map(size_of, own_cells)), 2),
            plain=round(fmean(map(is_plain, own_cells)), 2),
            is_money=name in money or fmean(map(is_plain, own_cells)) < _A_COUNT,
            headings=tuple(
                one
                for one, count in headings[name].most_common(_MOST_HEADINGS)
                if one and count > 1
            ),
        )
        for name, own_cells in cells.items()
        if own_cells
    }
