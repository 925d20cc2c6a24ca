"""The comparisons of docs/results.md. Each is one resumable `compare` command.

    python benchmarks/compare_methods.py [funsd sroie semeval-time adapters]

Run it at the top of the checkout, with DOCTTA_DATA set. It writes each command and its JSON to
benchmarks/results/. All of them take about two hours on two cores.
"""

import json
import subprocess
import sys
from pathlib import Path

from workload import machine

RESULTS = Path(__file__).with_name("results")
FUNSD_METHODS = [
    *("source-only", "bn", "tent", "shot", "adacontrast", "sct", "self-adapter", "sloughing"),
    *("doctta:diversity_weight=1", "doctta:diversity_weight=0", "dann", "cdan", "shot-uda"),
    "train-on-target",
]
TWO_AT_ONCE = "--set resources.concurrent_trials=2"
# The default splits, less the 30 reports that have no labels to be scored by.
SCORED_REPORTS = " ".join(
    f"--set data.split_files.{split}=benchmarks/scored-reports/{split}.txt"
    for split in ("train", "validation", "target")
)
ADAPTERS = ",".join(
    method + rank
    for method in ("doctta:diversity_weight=0", "train-on-target")
    for rank in ("", ":adapter_rank=8")
)
COMPARISONS = {
    "adapters": f"funsd --methods source-only,{ADAPTERS} --seeds 3",
    "funsd": f"funsd --methods {','.join(FUNSD_METHODS)} --seeds 3",
    "sroie": "sroie --methods doctta --seeds 1",
    "semeval-time": f"semeval-time --methods sct,self-adapter,sloughing --seeds 1 {SCORED_REPORTS}",
}


def main(names: list[str]) -> None:
    if unknown := set(names) - COMPARISONS.keys():
        sys.exit(f"there is no comparison {min(unknown)}; choose from {', '.join(COMPARISONS)}")
    for name in names or COMPARISONS:
        arguments = f"compare {COMPARISONS[name]} {TWO_AT_ONCE} --preset laptop --json"
        rows = subprocess.check_output(
            [sys.executable, "-m", "doctta_platform", *arguments.split()]
        )
        result = {
            "command": f"doctta-platform {arguments}",
            "machine": machine(),
            "rows": json.loads(rows),
        }
        (RESULTS / f"methods-{name}.json").write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
