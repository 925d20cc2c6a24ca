from dataclasses import replace

import pytest

from doctta_platform.documents.document import Question
from doctta_platform.documents.tags import Entity
from doctta_platform.tasks.grading import Grades, LabelScore, Marks
from doctta_platform.tasks.metrics import METRICS
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.question_answering import QuestionAnswering
from doctta_platform.tasks.tagging import Tagging
from support.forms import labelled_of


def test_each_labels_score_and_the_calibration_error_are_those_worked_by_hand():
    labelled = labelled_of(list("abcd"), ["B-x", "B-x", "B-y", "O"])
    found = tuple(Entity("x", (word,)) for word in range(4))
    grades = Grades(Tagging(), "given")
    grades.add(labelled, Prediction("page", found, (1.0, 0.35, 0.92, 0.31), words_read=4))
    assert grades.labels == {
        "x": LabelScore(50, 100, pytest.approx(200 / 3), 2),
        "y": LabelScore(0, 0, 0, 1),
    }
    # Half of each of two bins is right, at mean confidences of 0.96 and 0.33.
    assert grades.ece == pytest.approx(100 * (0.46 + 0.17) / 2)


def test_a_question_left_unanswered_counts_as_a_wrong_answer():
    page = labelled_of(["yes"], ["O"])
    asked = replace(page.document, questions=(Question("1", "a?"), Question("2", "b?")))
    page = replace(page, document=asked, answers=(("yes",), ("no",)))
    found = Prediction("page", (Entity("1", (0,)),), (0.9,), words_read=1)
    score = Marks.of(page, found, QuestionAnswering(), "given").counts.score
    assert score == METRICS["anls"](page, found.entities, "given").score == 50
