"""How much faster than the loop a user would write? See docs/performance.md for the method.

python benchmarks/speed.py --json
"""

import argparse
import json
import os
import sys

from doctta_platform.errors import UserError

PARTS = ("steps", "sweep", "overhead", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="print every measurement")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--store",
        help="where the source model is, or will be trained",
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", dest="overrides")
    arguments = parser.parse_args()
    # Both sides run on this machine's CPUs, whatever else is at hand.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for name in ("RAY_ADDRESS", "DOCTTA_TENANT"):
        os.environ.pop(name, None)

    # Imported here, since every process that a part starts imports this file again.
    from scaling import measure_scaling
    from steps import measure_steps
    from sweeps import measure_overhead, measure_sweep
    from workload import DEFAULT_STORE, Workload, machine

    on_funsd = {"steps": measure_steps, "sweep": measure_sweep, "overhead": measure_overhead}
    results = {"machine": machine()}
    for part in arguments.only:
        if part in on_funsd:
            measured = on_funsd[part](
                Workload.prepare(arguments.store or DEFAULT_STORE, arguments.overrides)
            )
        else:
            measured = measure_scaling()
        print(f"{part}: {json.dumps(measured)}", file=sys.stderr)
        results |= measured

    if arguments.json:
        print(json.dumps(results, indent=1))
        return
    for key, value in results.items():
        if isinstance(value, float | bool):
            print(f"{key}: {round(value, 2) if isinstance(value, float) else value}")
    for stage, measured in results.get("scaling", {}).items():
        ratios = (f"{key} {value:.2f}" for key, value in measured.items() if key != "runs")
        print(f"{stage}: {', '.join(ratios)}")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
