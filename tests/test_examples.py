"""The examples' own commands, as their READMEs give them, with real OCR and a real encoder."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from doctta_platform import Workspace
from doctta_platform.specs.loading import load_job
from support.csv_files import read_csv

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
def test_a_new_template_is_learnt_from_scans_without_labels(tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLES / "invoices", tmp_path / "invoices")
    (commands,) = re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["bash", "-ec", commands], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(folder.glob("drawn/*.png"))) == 20
    reports = [file.read_text(encoding="utf-8") for file in folder.glob("store/**/report.html")]
    assert any("data:image/jpeg" in report and "Total payable" in report for report in reports)
    workspace = Workspace(folder / "store")
    assert workspace.evaluate("invoices", "test", version=1).values.f1 < 75
    assert workspace.evaluate("invoices", "test").values.f1 > 90
    assert workspace.evaluate("invoices", "test").untouched.documents >= 50

    # The same invoices again, this time with the values that the example withholds.
    monkeypatch.chdir(tmp_path)
    maker = runpy.run_path(str(folder / "make_scans.py"))
    maker["write_folder"]("march", 20, [maker["TENANT_LAYOUT"]], with_values=True)
    true = read_csv(tmp_path / "march/values.csv")
    fields = {Path(row["file"]).name: row for row in read_csv(folder / "fields.csv")}
    assert sum(fields[row["file"]]["total"] == row["total"] for row in true) >= 0.9 * len(true)
    items = {
        (Path(row["file"]).name, row["items.description"], row["items.amount"])
        for row in read_csv(folder / "items.csv")
    }
    assert sum((r["file"], r["description"], r["amount"]) in items for r in true) >= 0.9 * len(true)


def test_the_examples_job_file_loads():
    spec = load_job(str(EXAMPLES / "invoices" / "invoices.yaml"), "laptop", [])
    assert (spec.data.source, spec.data.target, spec.search.trials) == ("invoices", "march", 3)
