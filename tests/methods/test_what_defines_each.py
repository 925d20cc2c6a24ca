"""What makes each method itself, on one worker and on two."""

import math
import pickle
from itertools import groupby

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.windows.batch import pack
from support.traces import CASES, trace, trace_as_one_of_two
from support.training import weights


@pytest.fixture(scope="module")
def alone(bench):
    return {case: trace(bench, case, DistributedContext()) for case in CASES}


@pytest.fixture(scope="module")
def as_two(bench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    torch.multiprocessing.spawn(trace_as_one_of_two, (bench, folder), nprocs=2)
    return [pickle.loads((folder / f"traces-{rank}").read_bytes()) for rank in range(2)]


@pytest.fixture(params=["alone", pytest.param("second of two", marks=pytest.mark.slow)])
def traces(request, alone):
    return alone if request.param == "alone" else request.getfixturevalue("as_two")[1]


def same(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)


def entropy_of(logits):
    return torch.distributions.Categorical(logits=logits).entropy()


def read_target(bench, case, state):
    """The model with these weights; its logits for the whole target; each word's page and row."""
    plan = bench.plan(*CASES[case])
    tagger = Tagger.load(bench.source(plan))
    tagger.network.load_state_dict(state)
    pages = [one.document for one in plan.splits.target.labelled_documents()]
    windows = [window for page in pages for window in tagger.processor.encode(page).windows]
    with torch.no_grad():
        logits = tagger.network(pack(windows, torch.device("cpu")))
    return tagger, logits, [(page.id, box[1]) for page in pages for box in page.boxes]


def reliable_lines(bench, case, state, theta):
    """Worked without the method's code: a line's labels if all its words are sure, else -1."""
    _, logits, lines = read_target(bench, case, state)
    shares = entropy_of(logits.tags) / math.log(7)
    labels = []
    for _, group in groupby(range(len(lines)), lines.__getitem__):
        words = list(group)
        labels += (
            logits.tags[words].argmax(-1).tolist()
            if shares[words].max() <= theta
            else [-1] * len(words)
        )
    return labels


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_two_workers_match_one(alone, as_two, case):
    alone, first, second = (traces[case] for traces in (alone, *as_two))

    def distance(one, other):
        return torch.cat([(one[name] - other[name]).flatten() for name in one]).norm()

    assert same(first.final, second.final)
    assert first.epochs == [pytest.approx(epoch, rel=2e-3, abs=1e-5) for epoch in alone.epochs]
    # Adam scales up the rounding of gradients that are next to zero, hence the norms.
    assert distance(first.final, alone.final) < 0.05 * distance(alone.source, alone.final)


def test_tent_moves_only_the_norm_layers_and_lowers_the_entropy(traces, bench):
    tent = traces["tent"]
    norms = {name for name in tent.source if ".LayerNorm." in name or ".norm." in name}
    assert tent.moved() == norms
    before, after = (
        read_target(bench, "tent", state)[1].tags for state in (tent.source, tent.final)
    )
    assert entropy_of(after).mean() < entropy_of(before).mean()


def test_bn_changes_only_the_statistics_and_they_become_the_targets(traces, bench):
    assert traces["bn"].moved() == {"bottleneck.norm.mean", "bottleneck.norm.variance"}
    tagger, logits, _ = read_target(bench, "bn", traces["bn"].final)
    norm = tagger.network.bottleneck.norm
    standardised = ((logits.features - norm.bias) / norm.weight).detach().numpy()
    np.testing.assert_allclose(standardised.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(standardised.std(axis=0), 1, atol=1e-2)


@pytest.mark.parametrize("case", ["shot", "shot-uda"])
def test_shots_head_stays_fixed_while_the_features_move(traces, case):
    moved = traces[case].moved()
    assert not moved & {"classifier.weight", "classifier.bias"}
    assert {"bottleneck.linear.weight", "encoder.embeddings.LayerNorm.weight"} <= moved


def test_shot_labels_by_centroid_anew_each_epoch(traces, bench):
    shot = traces["shot"]
    for state, memory in zip(shot.at_first_step, shot.buffers, strict=True):
        _, logits, _ = read_target(bench, "shot", state)
        points = torch.cat([logits.features, torch.ones(len(logits.features), 1)], dim=1)
        points, shares = points / points.norm(dim=1, keepdim=True), logits.tags.softmax(-1)
        for _ in range(2):
            present = shares.argmax(-1).unique()
            centroids = (shares.T @ points / shares.sum(0)[:, None])[present]
            labels = present[cosine_similarity(points[:, None], centroids, dim=-1).argmax(-1)]
            shares = torch.eye(7)[labels]
        assert memory["centroid_labels"].tolist() == labels.tolist()


def test_sct_moves_only_the_head_and_renews_its_words_each_epoch(traces, bench):
    sct = traces["sct"]
    assert sct.moved() == {"classifier.weight", "classifier.bias"}
    for state, memory in zip(sct.at_first_step, sct.buffers, strict=True):
        logits = read_target(bench, "sct", state)[1].tags
        sure = entropy_of(logits) / math.log(7) <= 0.005
        assert (
            memory["by_target_head"].tolist() == torch.where(sure, logits.argmax(-1), -1).tolist()
        )
    assert not same(*sct.buffers)


def test_self_adapter_keeps_the_sources_part_and_renews_the_other_at_each_stage(traces, bench):
    run = traces["self-adapter"]
    of_source = reliable_lines(bench, "self-adapter", run.source, 0.1)
    after_a_stage = reliable_lines(bench, "self-adapter", run.after_epoch[1], 0.1)
    assert -1 in of_source
    assert of_source != after_a_stage
    assert [memory["by_source"].tolist() for memory in run.buffers] == [of_source] * 4
    expected = [of_source] * 2 + [after_a_stage] * 2
    assert [memory["by_current"].tolist() for memory in run.buffers] == expected
    assert run.epochs[0]["kept_share"] == pytest.approx(np.mean(np.array(of_source) >= 0))


def test_sloughing_labels_with_the_current_model_then_restarts_from_the_source(traces, bench):
    run = traces["sloughing"]
    assert same(run.after_epoch[3], traces["self-adapter"].final)
    restarts = [epoch for epoch, state in enumerate(run.at_first_step) if same(state, run.source)]
    assert restarts == [0, 4, 6]
    for epoch in (4, 6):
        expected = reliable_lines(bench, "sloughing", run.after_epoch[epoch - 1], 0.05)
        assert run.buffers[epoch]["by_current"].tolist() == expected


def test_adacontrasts_memory_keeps_its_size_and_is_renewed(traces):
    first, second = traces["adacontrast"].buffers
    assert len(first["keys"]) <= len(second["keys"]) == 100
    assert not torch.equal(first["keys"][-1], second["keys"][-1])


def test_docuda_starts_from_the_source_model_like_the_methods_it_is_compared_with(bench, tmp_path):
    plan = bench.plan("funsd", "docuda", "adapt.epochs=0")
    bench.worker(plan).run(order := bench.order(plan, tmp_path / "run"))
    assert torch.equal(weights(order.run.model), weights(bench.source(plan)))


def test_docuda_can_start_from_the_pretrained_weights_with_the_sources_schedule(bench, tmp_path):
    plan = bench.plan("funsd", "docuda", "adapt.epochs=0", "adapt.start=pretrained")
    bench.worker(plan).run(order := bench.order(plan, tmp_path / "run"))
    Tagger.from_pretrained(plan.spec.backbone, plan.splits.tags(), seed=0).save(tmp_path)
    assert torch.equal(weights(order.run.model), weights(tmp_path))
    assert plan.spec.adapt.learning_rate == plan.spec.source.learning_rate


@pytest.mark.parametrize("case", ["sloughing", "shot", "adacontrast", "cdan", "sct", "steady"])
def test_a_run_resumed_after_an_epoch_ends_with_the_same_weights(bench, tmp_path, case):
    plan = bench.plan(*CASES[case])
    broken, unbroken = (bench.order(plan, tmp_path / name) for name in ("broken", "unbroken"))

    def interrupt(progress):
        if progress.done > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bench.worker(plan, checkpoint_seconds=0).run(broken, interrupt)
    progress = []
    bench.worker(plan).run(broken, progress.append)
    bench.worker(plan).run(unbroken)
    assert next(one.done for one in progress if one.done) > 0.5
    assert torch.equal(weights(broken.run.model), weights(unbroken.run.model))
