"""From a pile without labels to each document's values, and how sure each is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tables.reading import Cell
from doctta_platform.documents.tags import Entity
from doctta_platform.tasks.fields.rules import Rules
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates import weights
from doctta_platform.templates.candidates import Sheet
from doctta_platform.templates.columns import ColumnMatcher
from doctta_platform.templates.corrections import Corrections, true_places
from doctta_platform.templates.evidence import Examiner
from doctta_platform.templates.grouping import Templates, pairs_of
from doctta_platform.templates.shortlists import Entry, Shortlist, log_chances
from doctta_platform.templates.votes import Logs, Votes

ROUNDS = 2
_WORTH_NAMING = 0.02
_IN_A_TABLE = 20.0
_AS_GOOD_A_COPY = 0.25
"""A value's place is tagged if its chance is at least this share of the best one's."""


@dataclass(frozen=True)
class Matching:
    """Of one worker's share of the pile, with the votes of all."""

    shortlists: Iterable[Shortlist]
    rounds: Sequence[Votes]

    @classmethod
    def of(
        cls,
        shortlists: Iterable[Shortlist],
        gather: Callable[[Any], list[Any]] = lambda own: [own],
    ) -> "Matching":
        """Each round's votes sharpen the chances that the next round votes with."""
        matching = cls(Spool(enumerate(shortlists)), [])
        for _ in range(ROUNDS):
            own = Votes.of((one, matching.logs(one)) for one in matching.shortlists)
            matching = cls(matching.shortlists, [Votes.sum(gather(own))])
        return matching

    def logs(self, shortlist: Shortlist) -> Logs:
        if not self.rounds:
            return shortlist.logs
        signs = {name: self.rounds[-1].signs(shortlist, name) for name in shortlist.entries}
        return {name: log_chances(one, weights.WITH_VOTES) for name, one in signs.items()}

    def predictions(self) -> Iterator[Prediction]:
        return (assigned(one, self.logs(one)) for one in self.shortlists)


def shortlists_of(
    documents: Iterable[tuple[Document, TagScores]],
    templates: Templates,
    examiner: Examiner,
    columns: ColumnMatcher | None = None,
    corrections: Corrections | None = None,
) -> Iterator[Shortlist]:
    for document, scores in documents:
        sheet, template = sheet_of(document, templates, examiner.locale)
        evidence = examiner.examine(sheet, scores)
        if corrections:
            evidence = corrections.applied(sheet.page, template, evidence)
        found = Shortlist.of(sheet.page, template, evidence, weights.ALONE | weights.CORRECTED)
        if columns:
            rules = Rules(document, columns.fields)
            found = _with_rows_and_rules(found, columns.rows(template, scores), rules)
        yield found


def corrections_of(
    documents: Iterable[tuple[LabelledDocument, TagScores]],
    templates: Templates,
    examiner: Examiner,
) -> Corrections:
    corrections = Corrections()
    for labelled, scores in documents:
        sheet, template = sheet_of(labelled.document, templates, examiner.locale)
        known = true_places(labelled, sheet.page, examiner.fields)
        evidence = examiner.examine(sheet, scores, known)
        corrections.add(labelled, sheet.page, template, evidence, examiner.fields)
    return corrections


def _with_rows_and_rules(shortlist: Shortlist, rows: list[list[Cell]], rules: Rules) -> Shortlist:
    """Before the votes, so that what adds up in most documents finds the slot for all."""
    cells = [cell.entity for row in rows for cell in row]
    taken = {word for cell in cells for word in cell.words}
    places = {name: [one.entity for one in own] for name, own in shortlist.entries.items()}
    logs = {name: own.copy() for name, own in shortlist.logs.items()}
    for name, own in places.items():
        logs[name][:-1] -= [_IN_A_TABLE * (not taken.isdisjoint(one.words)) for one in own]
    for name, bonuses in rules.bonuses(places, logs, cells).items():
        logs[name][:-1] += bonuses
        logs[name] -= np.logaddexp.reduce(logs[name])
    return replace(shortlist, logs=logs, rows=rows)


def sheet_of(document: Document, templates: Templates, locale: str | None) -> tuple[Sheet, int]:
    page = Page(document)
    template = templates.of(pairs_of(page))
    return Sheet(page, templates.printed_tokens(page, template), locale), template


def assigned(shortlist: Shortlist, logs: Logs) -> Prediction:
    """The surest field chooses first, and no other may then have its words.

    A confidence is the chance of the value, wherever it stands. Copies that are too unsure a place
    to teach are among the alternatives.
    """
    found, others = list[tuple[Entity, float]](), list[tuple[Entity, float]]()
    taken, cells = set[int](), [cell for row in shortlist.rows for cell in row]
    found += [(cell.entity, cell.confidence) for cell in cells]
    in_tables = {word for cell in cells for word in cell.entity.words}
    for name in sorted(logs, key=lambda name: -logs[name][:-1].max(initial=-np.inf)):
        *chances, absent = np.exp(logs[name]).tolist()
        values: dict[int, list[tuple[float, Entry]]] = defaultdict(list)
        for chance, entry in zip(chances, shortlist.entries[name], strict=True):
            if taken.isdisjoint(entry.tokens) and in_tables.isdisjoint(entry.entity.words):
                values[entry.value].append((chance, entry))
        masses = {value: sum(chance for chance, _ in values[value]) for value in values}
        best = max(masses, key=masses.__getitem__, default=None)
        for value, places in values.items():
            is_chosen = value == best and masses[value] > absent
            least = _AS_GOOD_A_COPY * max(chance for chance, _ in places)
            for chance, entry in sorted(places, key=lambda place: -place[0]):
                if is_chosen and chance >= least and taken.isdisjoint(entry.tokens):
                    found.append((entry.entity, masses[value]))
                    taken |= entry.tokens
                elif masses[value] >= _WORTH_NAMING:
                    others.append((entry.entity, masses[value]))
    rows = ([cell.entity for cell in row] for row in shortlist.rows)
    return Prediction.of(shortlist.id, found, 0, others, rows)
