"""Is a sweep's gain due to the target's pages, or only to more training?

    doctta-platform sweep funsd --json > sweep.json
    python benchmarks/control.py sweep.json

Repeats the best trial with three seeds, on the target and on as many source pages without their
labels, and scores each on the target. The store is found as the command line finds it.
"""

import json
import os
import sys
from itertools import islice
from pathlib import Path
from statistics import mean

from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.corpora.splits import write_splits
from doctta_platform.workflows.progress import Progress
from steps import SEEDS, our_trainer, target_f1


def main(sweep_json: Path) -> None:
    summary, spec = json.loads(sweep_json.read_bytes()), load_job("funsd", "laptop")
    tenant = Tenant.open(os.environ.get("DOCTTA_STORE"), summary["tenant"])
    splits = write_splits(spec.data, tenant, Progress())
    folder = tenant.models.existing(summary["model"]).verified_folder(summary["source_version"])
    params = summary["trials"][summary["best_trial"] - 1]["params"]
    target = list(splits.target.labelled_documents())
    source = list(islice(splits.train.labelled_documents(), len(target)))

    result = {"params": params, "seeds": SEEDS, "source_model": summary["target"]["source"]}
    for name, pages in {"on_target_pages": target, "on_source_pages": source}.items():
        scores = []
        for seed in SEEDS:
            tagger = Tagger.load(folder)
            trainer = our_trainer(tagger, pages, spec.trial_settings(params), seed)
            while not trainer.finished:
                trainer.train_epoch()
            scores.append(target_f1(tagger, splits))
        result[name] = {"mean": mean(scores), "scores": scores}
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
