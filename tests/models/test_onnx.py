"""Predicting in ONNX Runtime, and the choice of int8."""

import asyncio
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform import Workspace
from doctta_platform.documents.document import Question
from doctta_platform.hardware import int8_is_fast
from doctta_platform.inference.agreement import int8_metrics
from doctta_platform.inference.forward import window_scores
from doctta_platform.inference.loading import load_to_predict
from doctta_platform.inference.predictor import Predictor
from doctta_platform.inference.threads import side_by_side
from doctta_platform.models import onnx_layers
from doctta_platform.models.adapters import attach_adapter
from doctta_platform.models.cpu_layers import speed_up
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.messages import PredictRequest, Served
from doctta_platform.serving.replica.engine import Engine
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.registry import TASKS
from support.encoders import write_tiny_encoder
from support.forms import make_form
from support.training import TAGS, pages

CPU = DistributedContext()
DOCUMENTS = [one.document for one in pages(3)]
needs_int8 = pytest.mark.skipif(not int8_is_fast(), reason="this processor is not given int8")


def wide_encoder(folder, kind="bert"):
    """The narrowest that is given to ONNX Runtime."""
    sizes = {"hidden_size": 128, "num_attention_heads": 4, "num_hidden_layers": 2}
    return str(write_tiny_encoder(folder, kind, initializer_range=0.1, **sizes))


def scores(tagger, documents=DOCUMENTS):
    windows = [window for one in documents for window in tagger.processor.encode(one).windows]
    return np.concatenate(list(window_scores(tagger.network, windows, CPU)))


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Version 1 agrees in int8, and so does its adapter, 2. Version 3 does not; 4 is unchecked."""
    folder = tmp_path_factory.mktemp("wide")
    tagger = Tagger.from_pretrained(BackboneSettings(encoder=wide_encoder(folder / "e")), TAGS, 0)
    model = Tenant(folder / "store", "default").models.named("forms")
    source, adapter = folder / "source", folder / "adapter"
    source.mkdir(), adapter.mkdir()
    tagger.save(source)
    attach_adapter(tagger.network, rank=2)
    for weight in tagger.network.parameters():
        if weight.requires_grad:
            weight.data += 0.02 * torch.randn_like(weight)
    tagger.save_adapter(adapter)
    for number, agreement in enumerate([99, 98, 97.9, None], 1):
        metrics = {"int8_agreement": agreement} if agreement else {}
        made = Provenance("source", str(number), "job", 1, {}, {}, 0, metrics)
        model.publish(adapter if number == 2 else source, made)
    return model


@pytest.mark.parametrize(
    ("kind", "graft", "task"),
    [("bert", True, "entities"), ("roberta", False, "entities"), ("distilbert", True, "qa")],
)
def test_the_graph_computes_what_torch_does(tmp_path, kind, graft, task):
    backbone = BackboneSettings(encoder=wide_encoder(tmp_path, kind), graft=graft)
    tagger = Tagger.from_pretrained(backbone, () if task == "qa" else TAGS, 0, task=TASKS[task])
    documents = [replace(one, questions=(Question("0", "date"),)) for one in DOCUMENTS]
    expected = scores(tagger, documents)
    speed_up(tagger.network, int8=False)
    assert tagger.network.onnx_layers
    np.testing.assert_allclose(scores(tagger, documents), expected, atol=1e-4)


@needs_int8
@pytest.mark.parametrize("version", [1, 2])
def test_int8_is_close_and_does_not_depend_on_batch_mates(model, version):
    with model.local_copy(version) as folder:
        expected, fast = scores(Tagger.load(folder)), load_to_predict(folder, CPU.device, True)
    assert 1e-4 < error(together := scores(fast), expected) < 0.05
    assert np.array_equal(together, np.concatenate([scores(fast, [one]) for one in DOCUMENTS]))


@given(st.integers(0, 1000), st.integers(2, 9))
def test_no_two_neighbouring_products_overflow_16_bits(seed, inputs):
    weight = torch.tensor(np.random.default_rng(seed).normal(size=(20, inputs)))
    steps, step = onnx_layers.quantised(weight)
    assert ((steps * step[:, None] - weight).abs() <= step[:, None] * 0.501).all()
    pairs = torch.nn.functional.pad(steps.int(), (0, inputs % 2)).view(20, -1, 2)
    assert 255 * max(pairs.clamp(min=0).sum(-1).max(), -pairs.clamp(max=0).sum(-1).min()) < 2**15


@needs_int8
def test_the_record_decides_unless_the_operator_does_and_serving_answers_as_predict(
    model, monkeypatch
):
    monkeypatch.setattr("doctta_platform.serving.replica.engine.tune_process", lambda threads: None)
    inputs = [(None, one) for one in DOCUMENTS]

    def predicted(number, int8):
        predictor = replace(Predictor.of_version(model, number), int8=int8)
        return [
            one.confidence for _, result in predictor.results(inputs) for one in result.entities
        ]

    def served(int8, *numbers):
        async def all_at_once(engine):
            requests = (PredictRequest(Served.of("a", model, n), inputs) for n in numbers)
            return await asyncio.gather(*map(engine.answer, requests))

        return [
            [
                one["confidence"]
                for result in answer.results
                for one in json.loads(result)["entities"]
            ]
            for answer in asyncio.run(all_at_once(Engine(ServeSettings(int8=int8), threads=2)))
        ]

    assert [Predictor.of_version(model, n).int8 for n in (1, 2, 3, 4)] == [True, True, False, False]
    rounded, exact = predicted(1, True), predicted(1, False)
    assert rounded != exact
    assert served(None, 1, 2, 3, 4) == [rounded, predicted(2, True), exact, exact]
    assert served(True, 4) + served(False, 1) == [rounded, exact]


@needs_int8
def test_the_check_fails_a_model_that_rounding_changes(model, monkeypatch):
    def agreement(labelled):
        return int8_metrics(Predictor.of_version(model, 1).config, model.layers_of(1), labelled)

    assert agreement(pages(8))["int8_agreement"] > 90
    assert agreement(pages(1, 1)) == {}

    def coarsely(weight, quantised=onnx_layers.quantised):
        steps, step = quantised(weight)
        return steps // 64 * 64, step

    monkeypatch.setattr(onnx_layers, "quantised", coarsely)
    assert agreement(pages(8))["int8_agreement"] < 80


@needs_int8
@pytest.mark.slow
def test_train_adapt_and_calibrate_record_the_agreement(tmp_path, write):
    for number in range(60):
        write(f"{'old' if number < 50 else 'new'}/{number}.json", make_form(number, 4))
    own, encoder = Workspace(tmp_path / "store"), wide_encoder(tmp_path / "encoder")
    own.add_data("old", [tmp_path / "old"])
    own.add_data("new", [tmp_path / "new"])
    own.train("old", name="forms", settings=[f"backbone.encoder={encoder}", "source.epochs=4"])
    own.adapt("forms", to="new", settings=["adapt.adapter_rank=2", "adapt.epochs=1"])
    own.export_model("forms", tmp_path / "exported", version=1)
    own.import_model(tmp_path / "exported", name="copy")
    own.calibrate("copy", "new")

    def checked(name):
        return ["int8_agreement" in one["metrics"] for one in own.versions(name)]

    assert (checked("forms"), checked("copy")) == ([True, True], [False, True])


def test_side_by_side_keeps_the_order_reads_little_ahead_and_leaves_torchs_threads():
    numbers = iter(range(100))
    torch.set_num_threads(3)
    try:
        results = side_by_side(lambda number: (number, torch.get_num_threads()), numbers)
        assert [next(results) for _ in range(5)] == [(number, 1) for number in range(5)]
        assert next(numbers) < 15
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
