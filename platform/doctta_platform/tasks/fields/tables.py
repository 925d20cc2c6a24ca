"""A document's tables, from a tagger's scores."""

from collections.abc import Container, Iterator, Mapping

import numpy as np

from doctta_platform.documents.tables.habits import ColumnHabits
from doctta_platform.documents.tables.lines import Lines
from doctta_platform.documents.tables.reading import Cell, TableReader, Votes
from doctta_platform.specs.fields import Fields, rules_of, tables_of
from doctta_platform.tasks.tag_scores import TagScores


def read_tables(
    scores: TagScores,
    fields: Fields,
    habits: Mapping[str, ColumnHabits],
    claimed: Container[int] = (),
    votes: Votes | None = None,
) -> Iterator[list[Cell]]:
    """Each row's cells, in `scores.parts`. A row belongs to the first table that finds it."""
    taken = set[int]()
    for columns in tables_of(fields).values() if scores.order else ():
        assert scores.parts
        document = scores.parts.document
        chances = {name: np.zeros(len(document.words)) for name in columns}
        for name, own in chances.items():
            tags = [tag[2:] == name for tag in scores.tags]
            own[scores.order] = np.exp(scores.logs[:, tags]).sum(axis=1)
            own[list(taken)] = 0
        lines = Lines(document, next(iter(columns.values())).locale)
        reader = TableReader(
            lines,
            columns,
            chances,
            rules_of(fields),
            habits,
            claimed,
            votes or {},
            scores.familiarity,
        )
        for row in reader.rows():
            if taken.isdisjoint(words := [w for cell in row.values() for w in cell.entity.words]):
                taken.update(words)
                yield list(row.values())
