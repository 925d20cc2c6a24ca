"""The benchmarks must compare like with like. Nothing here is timed."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import plain
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings
from support.training import pages


@pytest.mark.parametrize(("pad_to", "hide_masked"), [(None, True), (512, False)])
def test_the_baselines_compute_our_loss_and_gradient(source_model, pad_to, hide_masked):
    settings = DocTTASettings(entropy_threshold=0.1, hide_masked=hide_masked)
    tagger = Tagger.load(source_model).configured(knows_masked_words=True)
    baseline = plain.PlainModel(source_model)
    documents = [pages(1, lines)[0].document for lines in (1, 6, 3)]
    windows = [window for one in documents for window in tagger.processor.encode(one).windows]
    method = DocTTA(tagger, settings)
    with torch.no_grad():
        prepared = method.prepare(windows, [np.random.default_rng(n) for n in range(len(windows))])
    ours = method.loss(tagger.network(prepared.batch), prepared, lambda local: local).value

    batch = plain.collate(windows, pad_to)
    corrupted = batch.token_ids.masked_scatter(batch.real, prepared.batch.token_ids)
    was_picked = torch.isin(
        torch.arange(len(prepared.batch.token_ids)), prepared.batch.masked_tokens
    )
    picked = torch.zeros_like(batch.real).masked_scatter(batch.real, was_picked)
    theirs = plain.doctta_loss(baseline, batch, corrupted, picked, settings)

    torch.testing.assert_close(ours, theirs)
    (ours + theirs).backward()
    gradients = [
        {name: weight.grad for name, weight in network.named_parameters()}
        for network in (tagger.network, baseline.graft)
    ]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


WITHOUT_A_NETWORK = """
import os, runpy, sys

def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        # Not an exception, which a client that falls back on its cache would swallow.
        print(event, details[-1], file=sys.stderr, flush=True)
        os._exit(3)

sys.addaudithook(refuse)
sys.argv = sys.argv[1:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("parts", [["--no-jobs"], pytest.param([], marks=pytest.mark.slow)])
def test_the_cuda_check_runs_without_ray_or_a_network(parts):
    script = Path(plain.__file__).with_name("check_gpu.py")
    arguments = ["--device=cpu", "--width=32", "--layers=1", "--pages=4", *parts]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", WITHOUT_A_NETWORK, script, *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-500:]
    result = json.loads(done.stdout)
    assert result["passed"]
    assert (
        result["errors"]["bfloat16"]["encoder gradient"]
        > result["errors"]["float32"]["encoder gradient"]
    )
    assert "ray" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
