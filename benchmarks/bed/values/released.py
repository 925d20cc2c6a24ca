"""What an earlier release makes of a shift, by its own `data add`, `train` and `predict`.

python -m bed.values.released OTHER/.venv/bin/doctta-platform SHIFT [OPTION OF TRAIN...]
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from bed.values.results import save
from bed.values.scores import fitted
from bed.values.shifts import SHIFTS, SOURCES
from bed.values.sources import CACHE, write_pages, write_source
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.metrics import Counts


def results_of(executable: str, shift: str, training: list[str]) -> list[dict]:
    def run(*arguments: object) -> list[dict]:
        command = [executable, *map(str, arguments), f"--store={CACHE / 'released'}", "--json"]
        return json.loads(subprocess.check_output(command))

    name = SHIFTS[shift].source
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as scored:
        types, locale = write_source(SOURCES[name], Path(source)), SOURCES[name].locale
        options = [f"--field={column}={kind}" for column, kind in types.items()]
        run("data", "add", name, source, *options, *[f"--locale={locale}"] * bool(locale))
        print(run("train", name, "--preset=laptop", *training))
        write_pages(SHIFTS[shift].scored(), Path(scored))
        return run("predict", name, scored)


def score(shift: str, results: list[dict]) -> dict:
    """By today's reading of the text that it found, which is the kinder one."""
    own, found = SHIFTS[shift], {one["document"]: one["fields"] for one in results}
    fields, documents = fitted(own.source).config.fields, []
    for record in own.scored():
        truth, counts = Truth(record.labelled(), fields), Counts()
        for name in truth.values.keys() & (own.scored_fields or fields):
            value = found[record.id].get(name)
            is_right = bool(value) and truth.accepts(name, value["raw"])
            counts += Counts(int(is_right), int(bool(value)), int(bool(truth.values[name])))
        documents.append(counts)
    return {"f1": round(sum(documents, Counts()).score, 2), "truth": list(map(astuple, documents))}


if __name__ == "__main__":
    executable, shift, *training = sys.argv[1:]
    found = score(shift, results_of(executable, shift, training))
    save(shift, "released", found | {"options": training})
