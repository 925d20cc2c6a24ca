"""The examples' own commands, as their READMEs give them, with real OCR and a real encoder."""

import csv
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.slow
def test_scans_and_a_csv_become_an_adapted_model_and_its_fields(tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLES / "invoices", tmp_path / "invoices")
    (commands,) = re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    # One trial goes through the same commands as three.
    commands = commands.replace("invoices.yaml", "invoices.yaml --set search.trials=1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["bash", "-ec", commands], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0 of 80 values not found" in done.stdout
    assert len(list(folder.glob("drawn/*.png"))) == 10
    assert "data:image/jpeg" in next(folder.glob("store/**/report.html")).read_text(
        encoding="utf-8"
    )

    # The same invoices again, this time with the values that the example withholds.
    monkeypatch.chdir(tmp_path)
    maker = runpy.run_path(str(folder / "make_scans.py"))
    maker["write_folder"]("march", 10, [maker["TENANT_LAYOUT"]], with_values=True)
    pairs = zip(rows_of(folder / "fields.csv"), rows_of(tmp_path / "march/values.csv"), strict=True)
    right = [ours[name] == true[name] for ours, true in pairs for name in true if name != "file"]
    assert len(right) == 40
    assert sum(right) >= 36
