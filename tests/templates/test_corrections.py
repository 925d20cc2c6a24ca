import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.appearance import Appearance
from doctta_platform.templates.candidates import Sheet
from doctta_platform.templates.corrections import Corrections
from doctta_platform.templates.evidence import TAGGERS_CHOICE, Evidence
from doctta_platform.templates.grouping import NO_TEMPLATE
from doctta_platform.templates.labels import reconciled
from doctta_platform.templates.teaching import _spare
from support.typed_pages import typed_page


@given(st.lists(st.tuples(st.integers(NO_TEMPLATE, 3), st.booleans()), min_size=6, max_size=60))
def test_a_template_keeps_three_teachers_and_what_has_taught_never_checks(documents):
    template_of = {f"{number:02}": one[0] for number, one in enumerate(documents)}
    learnt = {key for key, one in zip(template_of, documents, strict=True) if one[1]}
    checking = _spare(template_of, learnt)
    assert checking.isdisjoint(learnt)
    assert len(checking) <= len(documents) / 2
    for template in set(template_of.values()) - {NO_TEMPLATE}:
        own = {key for key in template_of if template_of[key] == template}
        assert len(own - checking) >= min(3, len(own))


DOCUMENT = Document("a", ("12", "May", "12", "9"), (), (), ())
FIELDS = {"total": FieldSettings(), "date": FieldSettings()}
TOTAL, DATE, COPY, RIVAL = map(
    Entity, ("total", "date", "total", "total"), [(0,), (1,), (2,), (3,)]
)


def taught(values, matched, **more):
    labelled = LabelledDocument(DOCUMENT, ("B-total", *"OOO"), values, placed=(TOTAL,), **more)
    found = reconciled(labelled, Prediction.of("a", [(one, 0.9) for one in matched], 4), FIELDS)
    return found.placed, found.doubtful


def test_a_field_that_a_correction_leaves_out_is_not_taught_to_be_absent():
    assert taught({"total": "12"}, [RIVAL, DATE]) == ((TOTAL,), (DATE,))
    assert taught({"total": "12", "date": ""}, [RIVAL, DATE]) == ((TOTAL,), ())


def test_a_typed_value_that_is_printed_twice_gets_the_matchers_place_and_a_marked_one_does_not():
    assert taught({"total": "12"}, [COPY]) == ((COPY,), (TOTAL,))
    assert taught({"total": "12"}, [COPY], marked=("total",)) == ((TOTAL,), ())


@pytest.mark.parametrize(("copies", "marked", "lessons"), [(4, (), 1), (5, (), 0), (5, ["due"], 1)])
def test_a_typed_value_that_is_printed_all_over_the_page_moves_no_slot(
    untrained, copies, marked, lessons
):
    document = typed_page("Shown on    2020-03-30\n" * copies)
    placed = tuple(Entity("due", (3 * line + 2,)) for line in range(copies))
    labelled = LabelledDocument(
        document, ("O", "O", "B-due") * copies, {"due": "2020-03-30"}, placed=placed, marked=marked
    )
    page = Page(document)
    sheet = Sheet(page, np.zeros(len(page.tokens), bool), None)
    seen = Appearance.of(sheet, sheet.candidates(["date"], 1), untrained.word_vectors())
    believed_absent = {TAGGERS_CHOICE: np.append(np.zeros(copies), 10)}
    evidence = Evidence(seen, {"due": np.arange(copies)}, {"due": believed_absent})

    corrections = Corrections()
    corrections.add(labelled, page, 0, evidence, {"due": FieldSettings(type="date")})
    assert len(corrections.lessons[0, "due"]) == lessons
