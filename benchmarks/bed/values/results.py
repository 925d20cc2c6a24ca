"""Each shift's frozen counts, by model. The files hold none of the documents' text."""

import json
from pathlib import Path

from filelock import FileLock

from bed.values.sources import CACHE

RESULTS = Path(__file__).parents[2] / "results" / "values"


def load(shift: str) -> dict[str, dict]:
    file = RESULTS / f"{shift}.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def save(shift: str, name: str, result: dict) -> None:
    """A line for each model, so that runs of different methods can share a file."""
    RESULTS.mkdir(exist_ok=True)
    with FileLock(CACHE / "results.lock"):
        lines = (
            f"{json.dumps(key)}: {json.dumps(one, separators=(',', ':'))}"
            for key, one in sorted((load(shift) | {name: result}).items())
        )
        (RESULTS / f"{shift}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(shift, name, result["f1"], result.get("validation"), result.get("fields"), flush=True)
