"""Placing the values of documents, each with what the others show."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags.choosing import Choice, choose
from doctta_platform.documents.field_tags.evidence import Habits
from doctta_platform.documents.field_tags.rows import place_rows
from doctta_platform.documents.field_tags.search import Candidate, Search, Wanted, search
from doctta_platform.documents.field_tags.sheet import rows_in
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import Entity, tags_of_entities
from doctta_platform.specs.fields import FieldSettings, tables_of

_NEARLY_AS_GOOD = 0.25
_USUAL_PLACE = 0.2


@dataclass(frozen=True)
class Missing:
    """A value that has no tag on its document."""

    document: str
    field: str
    value: str


@dataclass
class Unplaced:
    not_found: list[Missing] = field(default_factory=list)
    ambiguous: list[Missing] = field(default_factory=list)
    """Found, but nothing says at which of its places, or whose the place is."""

    def add(self, other: "Unplaced") -> None:
        self.not_found += other.not_found
        self.ambiguous += other.ambiguous


class Placer:
    """It looks through the `similar` documents once, and keeps on disk what it found in each."""

    def __init__(
        self, fields: Mapping[str, FieldSettings], similar: Iterable[LabelledDocument]
    ) -> None:
        self._fields, self._habits = fields, Habits()
        self._searches, self._numbers = Spool[Search](), dict[int, int]()
        for labelled, _ in map(self._with_rows, similar):
            if labelled.fields and _key(labelled) not in self._numbers:
                self._count_values(self._search(labelled))
        for found in self._searches:
            self._habits.count_tokens(found.contexts.items())

    def place(self, labelled: LabelledDocument) -> tuple[LabelledDocument, Unplaced]:
        """Tags each value where it stands. The document's tags of other labels stay."""
        values, (labelled, not_found) = labelled.fields, self._with_rows(labelled)
        number = self._numbers.get(_key(labelled))
        found = self._search(labelled) if number is None else self._searches[number]
        choices = [Choice(wanted, self._scores(wanted)) for wanted in found.wanted]
        choose(choices)
        placed, doubtful, unplaced = (
            _annotated(labelled),
            list(labelled.doubtful),
            Unplaced(not_found),
        )
        guessed = set()
        for choice in choices:
            wanted = choice.wanted
            placed += [one.entity for one in choice.tagged]
            doubtful += [one.entity for one in choice.doubtful] + wanted.near
            if not wanted.candidates and wanted.name not in guessed:
                guessed.add(wanted.name)
                doubtful += self._usual_places(wanted.name, found)
            if not choice.tagged:
                among = unplaced.ambiguous if wanted.candidates else unplaced.not_found
                among.append(Missing(labelled.document.id, wanted.name, wanted.value))
        placed.sort(key=lambda one: (one.words, one.trim))
        tagged = replace(
            labelled,
            fields=values,
            tags=tags_of_entities(placed, len(labelled.tags)),
            placed=tuple(placed),
            doubtful=tuple(dict.fromkeys(doubtful)),
        )
        return tagged, unplaced

    def _with_rows(self, labelled: LabelledDocument) -> tuple[LabelledDocument, list[Missing]]:
        """With marked values and its tables' cells as if annotated, and only the other values."""
        document, marked = labelled.document, set(labelled.marked)
        values = {name: value for name, value in labelled.fields.items() if name not in marked}
        placed, not_found = _annotated(replace(labelled, fields=values)), list[Missing]()
        doubtful = [one for one in labelled.doubtful if one.label in marked]
        for columns in tables_of(self._fields).values():
            own = {name: one for name, one in columns.items() if name in values}
            found = place_rows(document, rows_in(values, own), own)
            taken = {word for entity in placed for word in entity.words}
            placed += [one for one in found.placed if taken.isdisjoint(one.words)]
            doubtful += found.doubtful
            not_found += [Missing(document.id, *cell) for cell in found.not_found]
            values = {name: value for name, value in values.items() if name not in own}
        changed = replace(labelled, fields=values, placed=tuple(placed), doubtful=tuple(doubtful))
        return changed, not_found

    def _search(self, labelled: LabelledDocument) -> Search:
        taken = {word for entity in _annotated(labelled) for word in entity.words}
        found = search(labelled, self._fields, taken)
        self._numbers[_key(labelled)] = self._searches.append(found)
        return found

    def _count_values(self, found: Search) -> None:
        held = set()
        for wanted in found.wanted:
            least = min((one.flaw for one in wanted.candidates), default=0)
            fair = (one for one in wanted.candidates if one.flaw <= least + _NEARLY_AS_GOOD)
            for one in fair:
                # A single field has one place a page: a column that repeats it is not its own.
                where = min(one.tokens) if wanted.repeated else one.page
                held |= {(wanted.name, where, way) for way in one.context}
        for name, _, way in held:
            self._habits.count_value(name, way)

    def _scores(self, wanted: Wanted) -> dict[Candidate, float]:
        return {
            one: one.merit - one.flaw + self._habits.share(wanted.name, one.context)
            for one in wanted.candidates
        }

    def _usual_places(self, name: str, found: Search) -> Iterator[Entity]:
        for words, context in found.others:
            if self._habits.share(name, context) >= _USUAL_PLACE:
                yield Entity(name, words)


def tag_fields(
    labelled: LabelledDocument, fields: Mapping[str, FieldSettings]
) -> tuple[LabelledDocument, Unplaced]:
    """For a document that has no others like it."""
    return Placer(fields, [labelled]).place(labelled)


def _annotated(labelled: LabelledDocument) -> list[Entity]:
    columns = set(map(str.casefold, labelled.fields))
    return [one for one in labelled.entities if one.label.casefold() not in columns]


def _key(labelled: LabelledDocument) -> int:
    document, values = labelled.document, frozenset(labelled.fields.items())
    return hash((document.words, document.boxes, document.text, values, *_annotated(labelled)))
