from dataclasses import replace

import pytest
import torch

from doctta_platform.filesystem.paths import local_folder
from doctta_platform.models.adapters import Adapter
from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.models.cpu_layers import speed_up
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import METHODS, DocTTASettings, TrainingSettings
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.training.work_items import Adapt, Evaluate, MatchTemplates
from doctta_platform.windows.batch import pack
from support.encoders import write_tiny_encoder
from support.training import TAGS, make_worker, pages

CPU = torch.device("cpu")


def logits(tagger, count=1):
    windows = [w for one in pages(count) for w in tagger.processor.encode(one.document).windows]
    with torch.no_grad():
        return tagger.network(pack(windows, CPU)).tags


@pytest.mark.parametrize(
    "method", [name for name, kind in METHODS.items() if issubclass(kind, TrainingSettings)]
)
def test_a_stored_adapter_predicts_what_it_did_in_training(bench, tmp_path, method):
    settings = ["adapt.adapter_rank=2", "adapt.learning_rate=3e-3"]
    job = "sroie" if method == "templates" else "funsd"
    plan = bench.plan(job, method, *settings)
    order, worker = bench.order(plan, tmp_path / "run"), bench.worker(plan)
    if method == "templates":
        worker.run(matching := MatchTemplates(RunFolder(tmp_path / "matched"), order.model))
        order = replace(order, matching=matching.run)
    assert worker.run(order).failure is None
    assert {file.name for file in order.run.model.iterdir()} == {"model.json", ADAPTER_FILE}
    worker.run(again := Evaluate(RunFolder(tmp_path / "again"), (order.model, order.run.model)))
    runs = (read_predictions(one.run.predictions()) for one in (order, again))
    for trained, loaded in zip(*runs, strict=True):
        assert loaded.entities == trained.entities
        assert loaded.confidences == pytest.approx(trained.confidences, abs=1e-4)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "layoutlm", "lilt"])
@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.05)])
def test_worn_on_fast_layers_it_equals_the_merged_model_and_leaves_no_trace(
    tmp_path, kind, int8, tolerance
):
    backbone = BackboneSettings(encoder=str(write_tiny_encoder(tmp_path / "encoder", kind)))
    (source := tmp_path / "source").mkdir()
    Tagger.from_pretrained(backbone, TAGS, seed=0).save(source)
    settings = DocTTASettings(epochs=1, learning_rate=1e-2, adapter_rank=2)
    make_worker().run(order := Adapt(RunFolder(tmp_path / "run"), source, settings, 0))
    with local_folder((source, order.run.model)) as both:
        merged = logits(Tagger.load(both))

    speed_up((shared := Tagger.load(source)).network, int8)
    before, adapter = logits(shared), Adapter.load(order.run.model / ADAPTER_FILE, CPU)
    assert all(up.any() for name, (_, up) in adapter.factors.items() if ".layer.0.output" in name)
    worn = replace(shared, network=adapter.worn_by(shared.network))
    assert (logits(worn) - merged).norm() < tolerance * (merged - before).norm()
    assert torch.equal(logits(shared), before)


def test_in_int8_a_page_does_not_depend_on_its_batch_mates(source_model):
    speed_up((tagger := Tagger.load(source_model)).network, int8=True)
    alone = logits(tagger)
    torch.testing.assert_close(logits(tagger, count=4)[: len(alone)], alone, atol=1e-4, rtol=0)
