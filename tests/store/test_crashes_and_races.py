"""Each runs on a folder and on S3."""

import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from doctta_platform.admin.gc import collect
from doctta_platform.store.tenant import Tenant
from support.processes import die_at_write, in_another_process
from support.stores import contents, publish

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def publish_and_promote(model, killed_at):
    die_at_write(killed_at)
    model.promote(publish(model, "new"))


def what_serves(model):
    with model.local_copy(model.serving()) as folder:
        return {file.read_text() for file in folder.iterdir()}


@pytest.mark.parametrize(
    "any_store", ["folder", pytest.param("s3", marks=pytest.mark.slow)], indirect=True
)
def test_a_kill_at_each_write_of_a_publish_leaves_the_old_version_or_the_new(any_store):
    seen = []
    for write in count(1):
        tenant = Tenant.open(any_store, f"killed-at-{write}")
        model = tenant.models.named("forms")
        model.promote(publish(model, "old"))
        status = in_another_process(publish_and_promote, model, write)

        (serves,) = what_serves(model)
        seen.append((len(model.versions()), serves))
        assert [one.version for one in model.promotions()][-1] == model.serving()
        for version in model.versions():
            with model.local_copy(version.version) as folder:
                assert (folder / "weights").read_text() == version.provenance.recipe

        model.promote(publish(model, "new"))
        collect([tenant], hours=-1, abandoned_days=None, dry_run=False)
        assert (model.serving(), what_serves(model)) == (2, {"new"})
        assert len(contents(model.folder / "files")) == 4
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert list(dict.fromkeys(seen)) == [(1, "old"), (2, "old"), (2, "new")]


def race(*moves):
    start = threading.Barrier(len(moves))
    with ThreadPoolExecutor(len(moves)) as threads:
        return list(threads.map(lambda move: (start.wait(), move())[1], moves))


@pytest.fixture
def model(any_store):
    model = Tenant.open(any_store, "acme").models.named("forms")
    for recipe in "abc":
        publish(model, recipe)
    return model


def test_of_two_racing_promotions_both_are_recorded_and_either_can_be_gone_back_to(model):
    for heat in range(1, 6):
        model.promote(1)
        race(lambda: model.promote(2), lambda: model.promote(3))
        first, second = model.promotions()[-2:]
        assert len(model.promotions()) == 3 * heat
        assert {first.version, second.version} == {2, 3}
        assert (first.replaced, second.replaced) == (1, first.version)
        assert model.serving() == second.version
    assert model.roll_back() == first.version


def test_of_two_jobs_that_both_beat_the_serving_version_the_loser_is_told(model):
    for _ in range(5):
        model.promote(1)
        won = race(lambda: model.replace_serving(1, 2), lambda: model.replace_serving(1, 3))
        assert sorted(won) == [False, True]
        assert model.serving() == 2 + won.index(True)


def test_racing_publishers_each_get_a_version_of_their_own(model):
    numbers = race(*(lambda recipe=recipe: publish(model, recipe) for recipe in "defghid"))
    assert sorted(set(numbers)) == list(range(4, 10))
    for number, recipe in zip(numbers, "defghid", strict=True):
        assert (model.verified_folder(number) / "weights").read_bytes() == recipe.encode()


def promote_with_no_room(model):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    with pytest.raises(OSError, match="File too large"):
        model.promote(2)


def test_a_write_that_finds_no_room_changes_nothing(tmp_path):
    model = Tenant.open(str(tmp_path), "acme").models.named("forms")
    model.promote(publish(model, "old"))
    publish(model, "new")
    before = contents(tmp_path)
    assert in_another_process(promote_with_no_room, model) == 0
    assert contents(tmp_path) == before
