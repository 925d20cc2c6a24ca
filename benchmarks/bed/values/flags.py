"""What passes unflagged at a precision, with ten checked documents and with none.

    python -m bed.values.flags SHIFT:MODEL...     such as new-shops:source to-amendment:templates

Each ten of a shift's scored documents calibrate in turn, as `models calibrate` does, and the rest
are scored. Results join benchmarks/results/flags.json.
"""

import json
import sys

from bed.values.models import documents, model
from bed.values.results import RESULTS
from bed.values.scores import split_of
from bed.values.shifts import SHIFTS
from doctta_platform.hardware import tune_process
from doctta_platform.inference.forward import decode_scores
from doctta_platform.model_ops.calibrate import refitted
from doctta_platform.tasks.calibration import calibrated
from doctta_platform.tasks.grading import Grades, Marks, calibration_by

FLAGS = RESULTS.with_name("flags.json")
CHECKED = 10


def marks_of(config, pairs):
    return [
        Marks.of(
            one,
            calibrated(decode_scores(scores, config), config.calibration),
            config.task,
            config.backbone.word_order,
            config.fields,
        )
        for one, scores in pairs
    ]


def figures(shift, config, marks):
    """A value that was not found counts as flagged."""
    fields = {name: config.fields[name] for name in SHIFTS[shift].scored_fields or config.fields}
    grades = Grades(config.task, config.backbone.word_order, fields)
    for one in marks:
        grades.count(one)
    found = vars(grades.untouched())
    return {name: value and round(value, 2) for name, value in found.items()}


def run(shift, method):
    read = model(shift, method)
    config, pairs = read.config, list(zip(documents(shift, "scored"), read.scored, strict=True))
    validation = zip(split_of(SHIFTS[shift].source, "validation"), read.validation, strict=True)
    raw = marks_of(config.model_copy(update={"calibration": None}), validation)
    on_source, draws = config.model_copy(update={"calibration": calibration_by(raw)}), []
    for start in range(0, len(pairs), CHECKED):
        changes, _ = refitted(config, *zip(*pairs[start : start + CHECKED], strict=True))
        rest = pairs[:start] + pairs[start + CHECKED :]
        draws.append(marks_of(config.model_copy(update=changes), rest))
    return {
        "unchecked": figures(shift, config, marks_of(on_source, pairs)),
        "checked": figures(shift, config, [one for draw in draws for one in draw]),
        "draws": [
            [figures(shift, config, one)[n] for n in ("values", "values_right")] for one in draws
        ],
    }


if __name__ == "__main__":
    tune_process(threads=1)
    for one in sys.argv[1:]:
        print(one, json.dumps(result := run(*one.split(":"))), flush=True)
        earlier = json.loads(FLAGS.read_bytes()) if FLAGS.exists() else {}
        FLAGS.write_text(json.dumps(earlier | {one: result}, indent=1) + "\n")
