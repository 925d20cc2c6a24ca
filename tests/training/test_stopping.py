"""Doing less: fewer empty windows, stopping on a plateau, and pruning trials."""

from collections import Counter
from dataclasses import replace

import pytest
import torch

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.models import distributed
from doctta_platform.selection.trials import floors_by_epoch
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.search import SearchSettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.trials import Trial
from doctta_platform.training import stopping
from doctta_platform.training.datasets import Examples, FewerEmptyWindows
from doctta_platform.training.work_items import Adapt, TrainSource
from support.training import TAGS, make_worker, pages, weights


def test_a_window_with_an_entity_is_in_every_epoch_and_each_empty_one_has_its_turn(untrained):
    document = pages(1, lines=60)[0].document
    labelled = LabelledDocument(document, ("B-header", *["O"] * (len(document.words) - 1)))
    examples = Examples.of([untrained.processor.encode_labelled(labelled)])
    first, *others = (window.first_position for window in examples.windows(0, 0, 0))
    fewer = FewerEmptyWindows(examples, 0.25, TAGS.index("O"))

    seen = Counter(one.first_position for epoch in range(8) for one in fewer.windows(0, epoch, 0))
    assert len(others) > 3
    assert seen == {first: 8} | dict.fromkeys(others, 2)


@pytest.mark.parametrize(
    ("scores", "steps", "expected"),
    [
        ([60, 80, 79, 80.5], 300, True),
        ([60, 80, 79, 82], 300, False),
        ([60, 80, 79, 80], 20, False),
        ([0, 0, 0, 0], 300, False),
    ],
)
def test_a_plateau_is_two_epochs_without_a_better_score_once_learning_has_begun(
    scores, steps, expected
):
    assert stopping.has_levelled_off(scores, 2, steps) is expected
    assert not stopping.has_levelled_off(scores, 0, steps)


def test_training_ends_one_epoch_after_a_plateau_and_so_does_a_resumed_run(
    tiny_backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr(stopping, "_LEAST_STEPS", 0)
    settings = SourceSettings(epochs=20, learning_rate=2e-3, patience=2)
    item = TrainSource(RunFolder(tmp_path / "whole"), tiny_backbone, TAGS, settings, seed=0)
    result = make_worker().run(item)
    scores = [epoch["validation"] for epoch in result.epochs[:-1]]
    assert max(scores[-2:]) < max(scores[:-2]) + 1
    assert len(result.epochs) < 20
    assert result.validation_f1 > 90

    def interrupt(progress):
        if progress.done > len(scores) / (len(scores) + 1):
            raise KeyboardInterrupt

    item = replace(item, run=RunFolder(tmp_path / "broken"))
    with pytest.raises(KeyboardInterrupt):
        make_worker(checkpoint_seconds=0).run(item, interrupt)
    make_worker().run(item)
    assert torch.equal(weights(item.run.model), weights(tmp_path / "whole" / "model"))


def test_steps_in_bfloat16_learn_as_those_in_float32_do(tiny_backbone, tmp_path, monkeypatch):
    """Any processor can emulate it."""
    monkeypatch.setattr(distributed, "cpu_has_bfloat16", lambda: True)
    source, trained, adapted = RunFolder(tmp_path / "False"), [], []
    for flag in (False, True):
        settings = SourceSettings(epochs=2, learning_rate=2e-3, cpu_bfloat16=flag)
        item = TrainSource(RunFolder(tmp_path / str(flag)), tiny_backbone, TAGS, settings, seed=0)
        trained.append(make_worker().run(item).epochs[-1]["loss"])
        settings = DocTTASettings(epochs=1, cpu_bfloat16=flag)
        item = Adapt(RunFolder(tmp_path / f"adapted-{flag}"), source.model, settings, seed=0)
        adapted.append(make_worker().run(item).epochs[-1]["loss"])
    for losses in (trained, adapted):
        assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.1)


@pytest.mark.parametrize(
    ("search", "earlier", "expected"),
    [
        ({}, [78, 79], (75, 75)),
        ({}, [70, 78, 79], (77, 75)),
        ({}, [85, 86, 87], (79, 75)),
        ({"prune": False}, [70, 78, 79], (75, 75)),
        ({"stop_below": 100}, [70, 78, 79], ()),
    ],
)
def test_a_trial_is_pruned_a_point_under_the_source_and_the_median_of_three(
    search, earlier, expected
):
    trials = [Trial(1, {}, "finished", 0, "", {}, [{"validation": one}, {}], 0) for one in earlier]
    assert floors_by_epoch(SearchSettings(**search), 80, trials, epochs=2) == expected
