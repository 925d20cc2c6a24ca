"""The default sweep on a reported target, beside its controls.

    python benchmarks/reported.py funsd 3
    python benchmarks/reported.py sroie 1

The number is that of adaptation seeds; all share the source model of seed 0. The store is
DOCTTA_STORE. Run it only once the defaults are frozen: it reads the target's labels.
"""

import os
import sys
from collections import defaultdict
from dataclasses import asdict
from random import Random

from bed.entities.confidence import confidence
from bed.entities.runs import adapted, gain, marks, record, score
from doctta_platform import Workspace
from doctta_platform.cli.display import LineProgress
from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.hardware import tune_process
from doctta_platform.models.tagger import Tagger
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.grading import calibration_by
from doctta_platform.tasks.predictions import PredictionsById
from workload import machine


def main(benchmark: str, seeds: int) -> None:
    workspace = Workspace(progress=LineProgress())
    tenant = Tenant.open(os.environ.get("DOCTTA_STORE"), "default")
    spec = load_job(benchmark, "laptop")
    splits = write_splits(spec.data, tenant, Progress())
    target, train, validation = (
        list(one.labelled_documents()) for one in (splits.target, splits.train, splits.validation)
    )
    runs, calibrations, sweeps = defaultdict(list), defaultdict(list), []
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
            runs[name].append(marks(source, target, [found[one.document.id] for one in target]))
            calibrations[name].append((runs[name][-1], calibration))

        # Each half of the target is read by a model that was adapted on the other.
        chosen, unseen = spec.trial_settings(best.params), {}
        for half in (0, 1):
            other = adapted(source, target[1 - half :: 2], chosen, seed)
            found = marks(other, target[half::2])
            unseen |= zip(range(half, len(target), 2), found, strict=True)
            calibrations["unseen"].append((found, calibration_by(marks(other, validation))))
        runs["unseen"].append([unseen[number] for number in range(len(target))])

        control = adapted(source, Random(seed).sample(train, len(target)), chosen, seed)
        runs["control"].append(marks(control, target))
        paper = DocTTASettings(epochs=load_job(benchmark, "laptop", ["method=doctta"]).adapt.epochs)
        runs["doctta"].append(marks(adapted(source, target, paper, seed), target))

    result = {
        "machine": machine(),
        "scores": {name: [round(score(one), 2) for one in some] for name, some in runs.items()},
        "gains": {name: gain(runs["source"], some) for name, some in runs.items()},
        "sweep_over_control": gain(runs["control"], runs["sweep"]),
        "confidence": {name: confidence(some) for name, some in calibrations.items()},
        "sweeps": sweeps,
    }
    record(f"reported-{benchmark}", result)


if __name__ == "__main__":
    tune_process(threads=len(os.sched_getaffinity(0)))
    main(sys.argv[1], int(sys.argv[2]))
