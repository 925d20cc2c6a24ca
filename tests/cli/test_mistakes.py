import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from doctta_platform.cluster import session
from doctta_platform.errors import UserError
from doctta_platform.jobs import resources
from doctta_platform.models.hub import fetch_encoder
from doctta_platform.specs.settings import BackboneSettings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep fundsd", "there is no job 'fundsd'"),
        ("sweep funsd --preset huge", "there is no preset 'huge'"),
        ("sweep funsd --set search.trails=2", "did you mean search.trials?"),
        ("sweep funsd --set search.trials=-1", "search.trials: should be greater"),
        ("sweep funsd --set data.folder=/no/such/folder", "no folder /no/such/folder"),
        ("sweep funsd --set data.folder=~nobody-at-all/x", "no folder ~nobody-at-all/x"),
        ("sweep funsd {data} --set data.target_pages=40", "found 30 pages"),
        ("sweep funsd {data} --set backbone.encoder=/no/such/encoder", "neither a folder nor"),
        ("sweep funsd {data} --set backbone.encoder={forms}", "has no config.json"),
        ("sweep funsd {data} {encoder} --set backbone.window_tokens=600", "at most 514"),
        ("sweep funsd {data} {encoder} --set resources.workers_per_trial=9", "9 workers x"),
        ("sweep funsd --store gs://bucket", "neither a folder nor s3://"),
        ("sweep funsd --tenant ../other", "cannot name a tenant"),
        ("sweep funsd --bogus", "--bogus"),
        ("sweep", "Missing argument"),
        ("predict nothing page.json", "has no model 'nothing'"),
        ("models rollback nothing", "has no model 'nothing'"),
    ],
)
def test_a_mistake_is_one_line_and_status_2_before_ray_starts(
    cli, monkeypatch, forms, tiny_encoder, arguments, message
):
    monkeypatch.setattr(resources, "_admitted", lambda *_: pytest.fail("workers were asked for"))
    monkeypatch.setattr(session, "local_node", lambda: session.Node(cpus=2))
    data = f"--set data.folder={forms} --set data.target_pages=10"
    encoder = f"--set backbone.encoder={tiny_encoder}"
    status, out, err = cli(*arguments.format(data=data, encoder=encoder, forms=forms).split())
    assert (status, out) == (2, "")
    assert err.startswith("error: ")
    assert err.count("\n") == 1
    assert message in err


def test_an_unreachable_hub_is_one_line_and_status_2(forms, tmp_path):
    # Our own port, bound but not listening.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        command = [sys.executable, "-m", "doctta_platform", "sweep", "funsd"]
        done = subprocess.run(
            [*command, "--set", f"data.folder={forms}", "--set", "data.target_pages=10"],
            env=os.environ | hub | {"HF_HUB_CACHE": str(tmp_path)},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 2
    (line,) = (one for one in done.stderr.splitlines() if not one.endswith(" so far"))
    assert "Hugging Face hub did not supply it" in line


def test_an_encoder_folder_without_a_tokenizer_is_refused(tiny_encoder, tmp_path):
    shutil.copytree(
        tiny_encoder, tmp_path / "bare", ignore=shutil.ignore_patterns("tok*", "vocab*")
    )
    with pytest.raises(UserError, match="has no tokenizer"):
        fetch_encoder(BackboneSettings(encoder=str(tmp_path / "bare")))


def test_a_dry_run_prints_a_job_that_can_be_run(cli, tmp_path):
    _, printed, _ = cli("sweep", "funsd", "--preset", "quick", "--set", "seed=7", "--dry-run")
    (tmp_path / "copy.yaml").write_text(printed)
    _, copied, _ = cli("sweep", tmp_path / "copy.yaml", "--dry-run", "--json")
    _, original, _ = cli("sweep", "funsd", "--preset=quick", "--set=seed=7", "--dry-run", "--json")
    assert json.loads(copied) == json.loads(original)
    assert json.loads(copied)["seed"] == 7
