from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.grouping import NO_TEMPLATE
from doctta_platform.templates.labels import with_gaps
from doctta_platform.templates.teaching import _spare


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


def test_a_field_that_a_correction_leaves_out_is_not_taught_to_be_absent():
    document = Document("a", ("12", "May", "9"), (), (), ())
    total, date, rival = Entity("total", (0,)), Entity("date", (1,)), Entity("total", (2,))
    matched = Prediction.of("a", [(rival, 0.9), (date, 0.9)], 3)
    labelled = LabelledDocument(document, ("B-total", "O", "O"), {"total": "12"}, placed=(total,))
    assert with_gaps(labelled, matched).doubtful == (date,)
    absent = LabelledDocument(document, labelled.tags, {"total": "12", "date": ""}, placed=(total,))
    assert with_gaps(absent, matched).doubtful == ()
