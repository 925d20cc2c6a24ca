"""Every method on every task, through the worker that Ray Train runs."""

import math

import pytest
import torch

from doctta_platform.errors import UserError
from doctta_platform.pipelines.scoring import target_score
from doctta_platform.specs.data import BENCHMARKS
from doctta_platform.specs.methods import METHODS
from doctta_platform.tasks.predictions import read_predictions
from support.training import weights

UNDEFINED = [("docvqa", method) for method in ("shot", "shot-uda", "adacontrast", "cdan", "sct")]
# VRDU's task is FUNSD's.
JOBS = [job for job in BENCHMARKS if not job.startswith("vrdu")]
# tests/pipelines/test_new_templates.py has the one that needs fields.
FOR_ANY_MODEL = [method for method in METHODS if method != "templates"]
# Each run has every method on one task, and these on every task. The other pairs are slow.
ON_EVERY_TASK = ("steady", "doctta", "docuda", "self-adapter")
PAIRS = [
    pytest.param(job, one, marks=[pytest.mark.slow] * (job != "funsd" and one not in ON_EVERY_TASK))
    for job in JOBS
    for one in FOR_ANY_MODEL
    if (job, one) not in UNDEFINED
]
WITH_SOURCE = {"docuda", "dann", "cdan", "shot-uda"}


@pytest.mark.parametrize(("job", "method"), PAIRS)
def test_it_trains_predicts_and_opens_only_what_it_may_see(bench, tmp_path, job, method):
    # A tiny model is seldom sure enough of a whole window for the paper's threshold.
    lenient = (
        ["adapt.reliable_under=0.9"] if "reliable_under" in METHODS[method].model_fields else []
    )
    lenient += ["adapt.slough_under=0.9"] if method == "sloughing" else []
    plan = bench.plan(job, method, *lenient)
    order, worker = bench.order(plan, tmp_path), bench.worker(plan)
    outcome = worker.run(order)

    assert outcome.failure is None
    assert len(outcome.epochs) == order.settings.total_epochs
    assert all(math.isfinite(epoch["loss"]) for epoch in outcome.epochs)
    assert torch.equal(weights(order.run.model), weights(order.model)) == (method == "source-only")
    assert {one.id for one in read_predictions(order.run.predictions())} == plan.splits.target.ids()
    assert ("train" in worker.fetched) == (method in WITH_SOURCE)
    assert ("labelled-target" in worker.fetched) == (method == "train-on-target")


@pytest.mark.parametrize(("job", "method"), UNDEFINED)
def test_an_undefined_pair_is_refused_with_the_reason(bench, job, method):
    with pytest.raises(UserError, match=f"{method} is not defined for question.*not a class"):
        bench.plan(job, method)


@pytest.mark.parametrize("job", JOBS)
def test_labels_that_are_taught_come_back_through_decoding_and_scoring(bench, tmp_path, job):
    epochs = 60 if job == "docvqa" else 10
    plan = bench.plan(job, "train-on-target", f"adapt.epochs={epochs}", "adapt.learning_rate=5e-3")
    bench.worker(plan).run(order := bench.order(plan, tmp_path))
    assert target_score(order.run, plan.splits.target, plan.task.metric, "given") > 90
