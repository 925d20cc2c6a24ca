"""Neither workers nor accumulation may change the mathematics."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.shards import UNLABELLED_COLUMNS
from doctta_platform.documents.tags import tag_set
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.methods import DocTTASettings, TemplatesSettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.training.batching import SeededWindow, split_batch
from doctta_platform.training.gradients import TrainedModules, accumulate_gradients
from doctta_platform.training.work_items import Adapt, MatchTemplates, TrainSource
from doctta_platform.training.worker import Worker
from support import bills
from support.training import TAGS, make_worker, pages, rows_of, weights
from support.typed_pages import with_values


@pytest.fixture(scope="module")
def windows(source_model):
    processor = Tagger.load(source_model).processor
    documents = [pages(1, lines, first=lines)[0].document for lines in range(1, 10)]
    return [window for document in documents for window in processor.encode(document).windows]


@given(st.integers(1, 9), st.integers(1, 4), st.integers(16, 300), st.booleans())
def test_splitting_uses_each_window_once_and_gives_all_workers_as_many_microbatches(
    windows, count, workers, budget, padded
):
    batch = [SeededWindow(window, (number,)) for number, window in enumerate(windows[:count])]
    hands = split_batch(batch, workers, budget, padded)
    parts = [part for hand in hands for part in hand]
    counted = [item.seed for part in parts for item in part if item.window.owned.any()]
    assert sorted(counted) == [item.seed for item in batch]
    assert len(hands) == workers
    assert len({len(hand) for hand in hands}) == 1
    for part in parts:
        lengths = [len(item.window.token_ids) for item in part]
        assert 0 < sum(lengths) <= budget + 64
        assert not padded or len(part) == 1 or len(part) * max(lengths) <= budget


def test_accumulated_microbatches_give_the_gradient_of_the_whole_batch(source_model, windows):
    tagger = Tagger.load(source_model)
    method = DocTTA(tagger, DocTTASettings(entropy_threshold=0.1, diversity_weight=3))

    def prepared(numbers):
        with torch.no_grad():
            randoms = [np.random.default_rng(number) for number in numbers]
            return method.prepare([windows[number] for number in numbers], randoms)

    whole = prepared(range(6))
    expected = method.loss(tagger.network(whole.batch), whole, lambda local: local)
    gradients = torch.autograd.grad(expected.value, list(tagger.network.parameters()))
    assert 0 < expected.parts["kept_share"] < 1

    def round_of(part):
        return lambda total: method.loss(tagger.network(part.batch), part, total)

    microbatches = [round_of(prepared(numbers)) for numbers in ([0], [1, 2, 3], [4, 5])]
    loss = accumulate_gradients(
        TrainedModules(tagger.network, method.extras), microbatches, DistributedContext(), seed=0
    )
    torch.testing.assert_close(loss.value, expected.value)
    accumulated = tuple(weight.grad for weight in tagger.network.parameters())
    torch.testing.assert_close(accumulated, gradients, atol=1e-6, rtol=1e-4)


def uneven_target():
    """An odd number of pages, one of them several windows long."""
    return [*pages(10), *pages(1, lines=45, first=50)]


def orders(folder, backbone, source):
    def adapt(name, **settings):
        settings = DocTTASettings(epochs=2, learning_rate=1e-3, **settings)
        return Adapt(RunFolder(folder / name), source, settings, seed=0)

    return {
        "source": TrainSource(RunFolder(folder / "s"), backbone, TAGS, SourceSettings(epochs=1), 0),
        "batches": adapt("batches", batch_size=4, entropy_threshold=0.1),
        "one worker idle": adapt("idle", batch_size=1),
        "accumulated": adapt("accumulated", batch_size=64),
        "nothing kept": adapt("nothing-kept", entropy_threshold=0),
    }


def steps_over_uneven_shards(context, folder, source):
    rows = rows_of(pages(31)) + rows_of([*pages(8, first=40), *pages(1, lines=63, first=50)])
    worker = Worker(lambda split: rows if split == "target" else [], context, token_budget=100)
    settings, steps = DocTTASettings(epochs=1, batch_size=4), []
    worker.run(Adapt(RunFolder(folder / "uneven"), source, settings, 0), steps.append)
    return sorted({progress.done for progress in steps} - {0})


def learn_a_template(context, folder, backbone):
    """The matcher's values and summary, and the outcome of training on them."""
    fields = {name: FieldSettings(type=kind) for name, kind in bills.FIELDS.items()}

    def documents(template, seeds):
        made = {f"bill-{seed}": bills.bill(template, seed) for seed in seeds}
        return [with_values(text, name, **values) for name, (text, values) in made.items()]

    placer = Placer(fields, own := documents(bills.OWN, range(10, 20)))
    labelled = rows_of([placer.place(one)[0] for one in own])
    pile = rows_of(documents(bills.NEW, range(100, 113)), UNLABELLED_COLUMNS)
    rows = {"train": labelled[:8], "validation": labelled[8:], "target": pile}
    worker = Worker(rows.__getitem__, context, token_budget=4096)
    source, matching, adapted = (RunFolder(folder / name) for name in ("own", "matched", "learnt"))
    settings = SourceSettings(epochs=1)
    items = [
        TrainSource(source, backbone, tag_set(fields), settings, 0, fields=fields),
        MatchTemplates(matching, source.model),
        Adapt(adapted, source.model, TemplatesSettings(epochs=1), 0, matching=matching),
    ]
    # A pool too waits for every worker before the next item.
    _, found, outcome = (context.gather(worker.run(item))[context.rank] for item in items)
    matched = {one.id: one.entities for one in read_predictions(matching.predictions())}
    return matched, str(found.pile), outcome


def work_as_one_of_two(rank, folder, backbone, source):
    from doctta_platform.cluster.loopback import join_on_loopback

    torch.set_num_threads(1)
    join_on_loopback("gloo", (folder / "rendezvous").as_uri(), rank, 2)
    worker = make_worker(uneven_target(), DistributedContext(rank, 2), token_budget=100)
    outcomes = {name: worker.run(one) for name, one in orders(folder, backbone, source).items()}
    outcomes["steps"] = steps_over_uneven_shards(DistributedContext(rank, 2), folder, source)
    outcomes["template"] = learn_a_template(DistributedContext(rank, 2), folder, backbone)
    (folder / f"outcomes-{rank}").write_bytes(pickle.dumps(outcomes))
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory, tiny_backbone, source_model):
    folder = tmp_path_factory.mktemp("two")
    arguments = (folder, tiny_backbone, source_model)
    torch.multiprocessing.spawn(work_as_one_of_two, arguments, nprocs=2)
    outcomes = [pickle.loads((folder / f"outcomes-{rank}").read_bytes()) for rank in range(2)]
    return orders(*arguments), outcomes


@pytest.mark.parametrize("case", ["source", "batches", "one worker idle", "accumulated"])
def test_two_workers_match_one(tmp_path, tiny_backbone, source_model, two_workers, case):
    shared_orders, outcomes = two_workers
    order = orders(tmp_path, tiny_backbone, source_model)[case]
    alone = make_worker(uneven_target()).run(order)

    for outcome in (by_case[case] for by_case in outcomes):
        assert outcome.validation_f1 == alone.validation_f1
        assert outcome.tag_shares == alone.tag_shares
        assert outcome.epochs == [pytest.approx(epoch, rel=1e-4) for epoch in alone.epochs]
    # Adam scales up the rounding of gradients that are next to zero, hence the norms.
    difference = weights(shared_orders[case].run.model) - weights(order.run.model)
    start = source_model
    if case == "source":
        start = tmp_path
        Tagger.from_pretrained(tiny_backbone, TAGS, seed=0).save(start)
    assert difference.norm() < 0.005 * (weights(order.run.model) - weights(start)).norm()


def test_two_workers_learn_a_template_as_one_does(tmp_path, tiny_backbone, two_workers):
    matched, summary, alone = learn_a_template(DistributedContext(), tmp_path, tiny_backbone)
    assert len(matched) == 13
    assert all(matched.values())
    for by_case in two_workers[1]:
        assert by_case["template"][:2] == (matched, summary)
        (epoch,) = by_case["template"][2].epochs
        assert epoch == pytest.approx(alone.epochs[0], rel=1e-2)


def test_shards_of_31_and_9_pages_with_one_of_six_windows_give_both_the_same_steps(
    two_workers, source_model
):
    (long,) = pages(1, lines=63, first=50)
    assert len(Tagger.load(source_model).processor.encode(long.document).windows) == 6
    first, second = (by_case["steps"] for by_case in two_workers[1])
    assert first == second == [step / 10 for step in range(1, 11)]


def test_two_workers_predict_every_page_of_an_odd_number(two_workers):
    run = two_workers[0]["batches"].run
    predicted = sorted(prediction.id for prediction in read_predictions(run.predictions()))
    assert predicted == [page.document.id for page in uneven_target()]


def test_when_no_pseudo_label_passes_every_worker_still_steps(two_workers, source_model):
    shared_orders, outcomes = two_workers
    for by_case in outcomes:
        epochs = by_case["nothing kept"].epochs
        assert [(epoch["pseudo_label"], epoch["kept_share"]) for epoch in epochs] == [(0, 0)] * 2
    assert not torch.equal(weights(shared_orders["nothing kept"].run.model), weights(source_model))
