"""A template's documents vote on which of its table's stacks is which column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tables.habits import ColumnHabits
from doctta_platform.documents.tables.reading import Cell, Votes
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.tables import read_tables
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.grouping import NO_TEMPLATE

_CORRECTION = 5.0
"""As a vote, of which the whole pile has one. It outweighs a heading and a sure tagger."""


@dataclass(frozen=True)
class ColumnMatcher:
    fields: Fields
    habits: Mapping[str, ColumnHabits]
    votes: Mapping[int, Votes]

    def after_voting(
        self, documents: Iterable[tuple[int, TagScores]], gather: Callable[[Any], list[Any]]
    ) -> "ColumnMatcher":
        """`documents` are this worker's share of the pile, each with its template."""
        own, sizes = defaultdict[tuple[int, str, str], float](float), Counter[int]()
        for template, scores in (one for one in documents if one[0] != NO_TEMPLATE):
            rows = self.rows(template, scores)
            sizes[template] += bool(rows)
            for cell in (cell for row in rows for cell in row):
                own[template, cell.entity.label, cell.slot] += cell.confidence / len(rows)
        sizes = sum(gather(sizes), Counter[int]())
        votes = defaultdict[int, dict[tuple[str, str], float]](lambda: defaultdict(float))
        for part in gather(dict(own)):
            for (template, name, slot), vote in part.items():
                votes[template][name, slot] += vote / sizes[template]
        return replace(self, votes=votes)

    def corrected_by(
        self, documents: Iterable[tuple[int, LabelledDocument, TagScores]]
    ) -> "ColumnMatcher":
        """The column that a person gave a stack's cells outvotes the pile."""
        seen = defaultdict[tuple[int, str], Counter[str | None]](Counter)
        for template, labelled, scores in (one for one in documents if one[0] != NO_TEMPLATE):
            cells = (one for one in labelled.entities if one.label in self._columns)
            true = {word: one.label for one in cells for word in one.words}
            for row in self.rows(template, scores) if true else ():
                for cell in row:
                    seen[template, cell.slot][true.get(cell.entity.words[0])] += 1
        votes = {template: dict(own) for template, own in self.votes.items()}
        for (template, slot), counts in seen.items():
            ((right, _),) = counts.most_common(1)
            own = votes.setdefault(template, {})
            own |= {(n, slot): _CORRECTION if n == right else -_CORRECTION for n in self._columns}
        return replace(self, votes=votes)

    @property
    def _columns(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.column]

    def rows(self, template: int, scores: TagScores) -> list[list[Cell]]:
        """In the file's own words."""
        rows = read_tables(scores, self.fields, self.habits, votes=self.votes.get(template))
        assert scores.parts
        in_words = scores.parts.in_words
        return [[replace(one, entity=in_words(one.entity)) for one in row] for row in rows]
