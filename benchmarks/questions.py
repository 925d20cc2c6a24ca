"""DocTTA on both DocVQA shifts: what it keeps, changes and gains. See docs/results.md.

    python benchmarks/questions.py

Set DOCTTA_DATA first. It goes on where it stopped.
"""

import subprocess
import sys

from bed.entities.runs import gain, record, score, stored_marks
from doctta_platform.pipelines.planning import plan_comparison
from doctta_platform.progress import Progress
from doctta_platform.specs.comparison import load_comparison
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.predictions import PredictionsById
from workload import DEFAULT_STORE, machine

SHIFTS = [("E", "F"), ("T", "E")]


def measure(source: str, target: str) -> dict[str, object]:
    settings = [f"data.source_domain={source}", f"data.target_domain={target}"]
    command = "doctta_platform compare docvqa --methods=doctta --seeds=1 --preset=laptop"
    options = [f"--store={DEFAULT_STORE}", *(f"--set={one}" for one in settings)]
    subprocess.run([sys.executable, "-m", *command.split(), *options], check=True)
    methods = load_comparison("docvqa", "laptop", settings, "doctta", 1)
    whole = plan_comparison(methods, Tenant.open(DEFAULT_STORE, "default"), Progress())
    plan = whole.only(whole.rows[0][0])
    pages, (trial,) = list(plan.splits.target.labelled_documents()), plan.job.trials()
    answers, marks = [], []
    for run in (plan.baseline.job.run("source"), plan.job.trial_run(trial.number)):
        found = PredictionsById(run.predictions())
        answers.append([one.words for page in pages for one in found[page.document.id].entities])
        marks.append(stored_marks(run, pages, plan.task))
    return {
        "questions": len(answers[0]),
        "source": round(score(marks[0]), 2),
        "doctta": round(score(marks[1]), 2),
        "gain": gain(marks[:1], marks[1:]),
        "changed_answers": sum(old != new for old, new in zip(*answers, strict=True)),
        "epochs": trial.epochs,
    }


if __name__ == "__main__":
    results = {f"{source} to {target}": measure(source, target) for source, target in SHIFTS}
    record("questions", {"machine": machine(), **results})
