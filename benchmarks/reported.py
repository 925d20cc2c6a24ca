"""The default sweep on a reported target, beside its controls.

    python benchmarks/reported.py funsd 3
    python benchmarks/reported.py sroie 1

The number is that of adaptation seeds; all share the source model of seed 0. The store is
DOCTTA_STORE. Run it only once the defaults are frozen: it reads the target's labels.
"""

import os
import sys
from collections import defaultdict
from dataclasses import asdict, replace
from random import Random

from bed.runs import adapted, gain, marks, record, score
from doctta_platform import Workspace
from doctta_platform.cli.display import LineProgress
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.grading import Grades, Marks
from doctta_platform.tasks.predictions import Prediction, PredictionsById
from doctta_platform.training.hardware import tune_process
from doctta_platform.workflows.corpora.splits import write_splits
from doctta_platform.workflows.progress import Progress
from workload import machine

PRECISION = 0.9


def confidence(pages: list[Marks]) -> dict[str, float]:
    """ECE; and of what `--precision` leaves unmarked, its share and how much of it is right."""
    grades = Grades("entity_f1", "given")
    for page in pages:
        grades.count(page)
    entities = [one for page in pages for one in page.entities]
    passed = [mark for sureness, mark in entities if sureness >= PRECISION]
    figures = {
        "ece": grades.ece,
        "unmarked": 100 * len(passed) / len(entities),
        "unmarked_right": 100 * sum(passed) / max(len(passed), 1),
    }
    return {name: round(value, 2) for name, value in figures.items()}


def with_calibration(pages: list[Marks], calibration: Calibration | None) -> list[Marks]:
    def one(page: Marks) -> Marks:
        raw = Prediction("", (), tuple(sureness for sureness, _ in page.entities), 0)
        new = calibrated(raw, calibration).confidences
        return replace(page, entities=[(a, b[1]) for a, b in zip(new, page.entities, strict=True)])

    return list(map(one, pages))


def main(benchmark: str, seeds: int) -> None:
    workspace = Workspace(progress=LineProgress())
    tenant = Tenant.open(os.environ.get("DOCTTA_STORE"), "default")
    spec = load_job(benchmark, "laptop")
    splits = write_splits(spec.data, tenant, Progress())
    target, train, validation = (
        list(one.labelled_documents()) for one in (splits.target, splits.train, splits.validation)
    )
    runs, calibrated_runs, sweeps = defaultdict(list), defaultdict(list), []

    def keep(name: str, pages: list[Marks], calibration: Calibration | None) -> None:
        runs[name].append(pages)
        calibrated_runs[name] += with_calibration(pages, calibration)

    for seed in range(seeds):
        # A model of its own for each seed, or the first winner would be the next one's rival.
        settings = {"seed": seed, "source_seed": 0, "name": f"{benchmark}-{seed}"}
        summary = workspace.sweep(benchmark, preset="laptop", settings=settings)
        sweeps.append({k: v for k, v in asdict(summary).items() if k != "report"})
        job, model = tenant.job_of(summary.job), tenant.models.existing(summary.model)
        source = Tagger.load(model.verified_folder(summary.source_version))
        best = job.trials()[summary.best_trial - 1]
        for name, run, calibration in (
            ("source", job.run("source"), source.config.calibration),
            ("sweep", job.trial_run(best.number), best.calibration),
        ):
            found = PredictionsById(run.predictions())
            keep(
                name, marks(source, target, [found[one.document.id] for one in target]), calibration
            )

        chosen, unseen, unseen_calibrated = spec.trial_settings(best.params), {}, {}
        for half in (0, 1):
            other = adapted(source, target[1 - half :: 2], chosen, seed)
            fitted = Calibration.fit(
                [e for page in marks(other, validation) for e in page.entities]
            )
            found = marks(other, target[half::2])
            unseen |= zip(range(half, len(target), 2), found, strict=True)
            unseen_calibrated[half] = with_calibration(found, fitted)
        runs["unseen"].append([unseen[number] for number in range(len(target))])
        calibrated_runs["unseen"] += unseen_calibrated[0] + unseen_calibrated[1]

        control = adapted(source, Random(seed).sample(train, len(target)), chosen, seed)
        runs["control"].append(marks(control, target))
        paper = DocTTASettings(epochs=load_job(benchmark, "laptop", ["method=doctta"]).adapt.epochs)
        runs["doctta"].append(marks(adapted(source, target, paper, seed), target))

    result = {
        "machine": machine(),
        "scores": {name: [round(score(one), 2) for one in some] for name, some in runs.items()},
        "gains": {name: gain(runs["source"], some) for name, some in runs.items()},
        "sweep_over_control": gain(runs["control"], runs["sweep"]),
        "confidence": {
            name: {
                "before": confidence([page for run in runs[name] for page in run]),
                "after": confidence(pages),
            }
            for name, pages in calibrated_runs.items()
        },
        "sweeps": sweeps,
    }
    record(f"reported-{benchmark}", result)


if __name__ == "__main__":
    tune_process(threads=len(os.sched_getaffinity(0)))
    main(sys.argv[1], int(sys.argv[2]))
