"""A template's documents vote on which of its table's stacks is which column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from doctta_platform.documents.tables.habits import ColumnHabits
from doctta_platform.documents.tables.reading import Cell, Votes
from doctta_platform.specs.fields import Fields
from doctta_platform.tasks.fields.tables import read_tables
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.grouping import NO_TEMPLATE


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

    def rows(self, template: int, scores: TagScores) -> list[list[Cell]]:
        """In the file's own words."""
        rows = read_tables(scores, self.fields, self.habits, votes=self.votes.get(template))
        assert scores.parts
        in_words = scores.parts.in_words
        return [[replace(one, entity=in_words(one.entity)) for one in row] for row in rows]
