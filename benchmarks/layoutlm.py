"""LayoutLM-base on FUNSD: the two tables of docs/results.md.

    python benchmarks/layoutlm.py standard    # FUNSD's own split, beside the LayoutLM paper
    python benchmarks/layoutlm.py doctta      # the job funsd-doctta on our split
    python benchmarks/layoutlm.py docuda

Each is one command of the platform, so it goes on where it stopped. They use the `gpu` preset, on
schedules that a CPU can finish. Set DOCTTA_DATA first.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from bed.entities.runs import gain, score, stored_marks
from doctta_platform.data.benchmarks.corpus import set_validation_apart
from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from workload import DEFAULT_STORE, machine

RESULTS = Path(__file__).with_name("results")
# The LayoutLM paper neither masks words nor reorders them in fine-tuning.
PLAIN = ["source.mask_share=0", "source.geometric_share=0"]
ON_A_CPU = ["source.batch_size=2", "source.cpu_bfloat16=true", "adapt.cpu_bfloat16=true"]
_VALIDATION_FORMS = 4


def standard_split() -> list[str]:
    """The publisher's 50 test forms as the target."""
    training, testing = (
        sorted(file.stem for file in Path(os.environ["DOCTTA_DATA"], "funsd").rglob(pattern))
        for pattern in ("training_data/annotations/*.json", "testing_data/annotations/*.json")
    )
    splits = (*set_validation_apart(training, _VALIDATION_FORMS), testing)
    settings = []
    for name, ids in zip(("train", "validation", "target"), splits, strict=True):
        file = Path(DEFAULT_STORE).with_name(f"funsd-standard-{name}.txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(ids))
        settings.append(f"data.split_files.{name}={file}")
    return settings


def command(part: str) -> tuple[str, list[str]]:
    if part == "standard":
        settings = ["name=funsd-standard", "source.epochs=8", *PLAIN, *standard_split()]
        return "compare funsd --methods=source-only --seeds=1", settings
    budget = {
        "doctta": ["search.trials=6", "search.random_trials=3", "adapt.epochs=2"],
        "docuda": ["search.trials=2", "adapt.epochs=1", "name=funsd-docuda", "method=docuda"],
    }
    return "sweep funsd-doctta", ["source.epochs=6", *budget[part]]


def run(part: str) -> dict[str, object]:
    words, settings = command(part)
    options = [f"--set={one}" for one in [*ON_A_CPU, *settings]]
    arguments = [*words.split(), "--preset=gpu", f"--store={DEFAULT_STORE}", "--json", *options]
    output = subprocess.check_output([sys.executable, "-m", "doctta_platform", *arguments])
    if part == "standard":
        return {"result": json.loads(output)}
    summary = json.loads(output)
    del summary["report"]
    return {"result": summary, "trials": scored_trials(summary["job"])}


def scored_trials(job_id: str) -> list[dict[str, object]]:
    """What each trial would have scored. The job has chosen by now, without these."""
    tenant = Tenant.open(DEFAULT_STORE, "default")
    job, data = tenant.job_of(job_id), load_job("funsd-doctta", "gpu").data
    splits = write_splits(data, tenant, Progress())
    pages = list(splits.target.labelled_documents())
    source, rows = stored_marks(job.run("source"), pages, splits.task), []
    for one in job.trials():
        own = stored_marks(job.trial_run(one.number), pages, splits.task)
        rows.append(
            {"params": one.params, "status": one.status, "validation": one.objective}
            | {"target": score(own), "gain": gain([source], [own])}
            | {"epochs": one.epochs, "seconds": one.seconds}
        )
    return rows


if __name__ == "__main__":
    text = json.dumps({"machine": machine(), **run(sys.argv[1])}, indent=1)
    (RESULTS / f"layoutlm-{sys.argv[1]}.json").write_text(text + "\n")
