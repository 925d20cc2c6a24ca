import errno
from dataclasses import replace

import pytest
import torch

from doctta_platform.filesystem.paths import parse_path
from doctta_platform.inference.forward import count_matches
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.selection.trials import judge_trial
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.trials import best_trial
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.training.loop import Trainer
from doctta_platform.training.work_items import Adapt, Evaluate, TrainSource
from support.forms import labelled_of
from support.stores import contents
from support.training import TAGS, make_worker, pages, train_source, weights


@pytest.fixture
def adapt(tmp_path, source_model):
    def order(name, seed=0, give_up_under=(), **settings):
        settings = DocTTASettings(**{"epochs": 2, "learning_rate": 1e-3} | settings)
        return Adapt(RunFolder(tmp_path / name), source_model, settings, seed, give_up_under)

    return order


def weights_after(order, worker=None):
    (worker or make_worker()).run(order)
    return weights(order.run.model)


def test_source_training_learns_the_forms(tmp_path, source_model):
    assert make_worker().run(Evaluate(RunFolder(tmp_path), source_model)).validation_f1 > 90


def test_the_same_seed_gives_the_same_source_model(tmp_path, tiny_backbone, source_model):
    assert torch.equal(weights(train_source(tmp_path, tiny_backbone)), weights(source_model))


def test_the_seed_alone_decides_an_adaptation(adapt):
    first = weights_after(adapt("first"))
    assert torch.equal(
        first, weights_after(adapt("arrives-reversed"), make_worker(pages(10)[::-1]))
    )
    assert not torch.equal(first, weights_after(adapt("other-seed", seed=1)))


@pytest.mark.parametrize(("knows", "unmoved"), [(True, set()), (False, {"mvlm_head"})])
def test_doctta_moves_every_weight_but_an_untrained_mvlm_head(
    adapt, source_model, tmp_path, knows, unmoved
):
    source = Tagger.load(source_model)
    assert not source.config.knows_masked_words, "three epochs leave a random head guessing"
    source.configured(knows_masked_words=knows).save(tmp_path)
    order = replace(adapt("all", weight_decay=0), model=tmp_path)
    make_worker().run(order)
    before, after = source.network.state_dict(), Tagger.load(order.run.model).network.state_dict()
    same = {name.split(".")[0] for name in before if torch.equal(before[name], after[name])}
    assert same == unmoved


def test_a_warm_worker_carries_nothing_from_one_trial_to_the_next(adapt):
    warm = make_worker()
    warm.run(adapt("wild", learning_rate=1000))
    warm.run(adapt("frozen", train_word_embeddings=False, seed=5))
    assert torch.equal(weights_after(adapt("warm"), warm), weights_after(adapt("cold")))


def test_a_run_resumed_after_an_epoch_ends_with_the_same_weights(any_store, tiny_backbone):
    store = parse_path(any_store)
    backbone = tiny_backbone.model_copy(update={"dropout": 0.1})
    order = TrainSource(RunFolder(store / "broken"), backbone, TAGS, SourceSettings(epochs=4), 0)

    def interrupt(progress):
        if progress.done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_worker(checkpoint_seconds=0).run(order, interrupt)
    progress = []
    make_worker().run(order, progress.append)
    assert 0.5 < next(one.done for one in progress if one.done) < 0.6
    make_worker().run(unbroken := replace(order, run=RunFolder(store / "unbroken")))
    assert contents(order.run.model) == contents(unbroken.run.model)


def test_a_checkpoint_that_finds_no_room_is_skipped(adapt, monkeypatch):
    def full(trainer, file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Trainer, "save", full)
    order = adapt("no-room")
    assert torch.equal(
        weights_after(order, make_worker(checkpoint_seconds=0)), weights_after(adapt("room"))
    )
    assert not order.run.checkpoint.exists()


def test_a_trial_that_runs_out_of_memory_fails_and_its_worker_goes_on(adapt):
    worker = make_worker()
    outcome = worker.run(adapt("greedy"), lambda done: torch.empty(2**60, dtype=torch.uint8))
    assert outcome.failure.startswith("out of memory")
    assert torch.equal(weights_after(adapt("next"), worker), weights_after(adapt("cold")))


def test_a_checkpoint_made_with_other_settings_is_not_resumed(adapt):
    make_worker(checkpoint_seconds=0).run(adapt("reused", epochs=4))
    assert adapt("reused").run.checkpoint.exists()
    assert torch.equal(weights_after(adapt("reused")), weights_after(adapt("fresh")))


def test_a_label_that_the_model_lacks_counts_as_missed(source_model):
    tagger = Tagger.load(source_model)
    page = labelled_of(["450"], ["B-total"])
    counts = count_matches(tagger, [page], DistributedContext())
    assert (counts.true, counts.correct) == (1, 0)


def test_blank_pages_are_skipped(adapt):
    blanks = [labelled_of([], [], "empty"), labelled_of([" ", ""], ["O", "O"], "spaces")]
    order = adapt("with-blanks")
    with_blanks = weights_after(order, make_worker(blanks + pages(10)))
    assert torch.equal(with_blanks, weights_after(adapt("without")))
    assert len(list(read_predictions(order.run.predictions()))) == 10


def judged(order, worker):
    source = worker.run(Evaluate(RunFolder(order.run.path.parent / "source"), order.model))
    return judge_trial(1, {}, worker.run(order), source, order.settings.epochs)


def test_a_learning_rate_of_1000_fails_and_cannot_win(adapt):
    order = adapt("wild", learning_rate=1000)
    trial = judged(order, make_worker())
    assert (trial.status, trial.objective) == ("failed", None)
    assert best_trial([trial]) is None
    assert not order.run.model.exists()


def test_a_collapse_is_seen_although_the_model_is_sure_of_itself(adapt):
    order = adapt("hot", epochs=30, learning_rate=0.1, diversity_weight=0, entropy_threshold=2)
    trial = judged(order, make_worker(pages(20)))
    assert trial.epochs[-1]["pseudo_label"] < 0.1
    assert trial.status == "collapsed"
    assert best_trial([trial]) is None


def test_a_trial_far_below_the_source_stops_after_one_epoch(adapt):
    trial = judged(adapt("hopeless", epochs=5, give_up_under=(101,) * 5), make_worker())
    assert (trial.status, len(trial.epochs)) == ("stopped", 1)
