import pytest

from doctta_platform.errors import UserError
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import Trial
from support.training import pages


@pytest.fixture
def tenant(tmp_path):
    return Tenant.open(str(tmp_path / "store"), "acme")


@pytest.fixture
def model(tenant):
    return tenant.models.named("forms")


@pytest.fixture
def publish(tmp_path, model):
    def publish(recipe):
        folder = tmp_path / recipe
        folder.mkdir(exist_ok=True)
        (folder / "weights").write_text(recipe)
        return model.publish(folder, Provenance("source", recipe, "job", None, {}, {}, 0, {}))

    return publish


def test_versions_count_from_one_and_a_recipe_is_published_once(publish):
    assert [publish(recipe).version for recipe in "aba"] == [1, 2, 1]


def test_rollbacks_undo_promotions_one_by_one(model, publish):
    for recipe in "abc":
        publish(recipe)
    for number in (1, 3, 3, 2):
        model.promote(number)
    assert [model.serving(), model.roll_back(), model.roll_back()] == [2, 3, 1]
    with pytest.raises(UserError, match="no earlier promotion"):
        model.roll_back()


def test_a_promotion_based_on_a_stale_pointer_is_refused(model, publish):
    for recipe in "abc":
        publish(recipe)
    model.promote(2)
    assert not model.replace_serving(expected=1, number=3)
    assert model.serving() == 2


def test_a_damaged_version_is_not_promoted(model, publish):
    model.promote(publish("a").version)
    (model.verified_folder(publish("b").version) / "weights").write_text("bit rot")
    with pytest.raises(UserError, match="weights is missing or damaged"):
        model.promote(2)
    assert model.serving() == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format_version": 99}', "upgrade"), ("{", "damaged"), ('{"format_version": 1}', "damaged")],
)
def test_a_newer_or_broken_record_is_named(model, publish, content, message):
    publish("a")
    (model.folder / "versions" / "1" / "manifest.json").write_text(content)
    with pytest.raises(UserError, match=rf"manifest\.json.*{message}"):
        model.versions()


@pytest.mark.parametrize("name", ["../x", "Acme", "a/b", "", ".", "a\n", "a" * 64])
def test_a_name_that_could_reach_another_folder_is_refused(tenant, name):
    with pytest.raises(UserError, match="cannot name a tenant"):
        Tenant.open(str(tenant.store), name)
    with pytest.raises(UserError, match="cannot name a model"):
        tenant.models.named(name)


def test_the_same_documents_are_stored_once(tenant):
    first, again, other = (tenant.shard_sets.write("scans", pages(count)) for count in (3, 3, 2))
    assert first == again != other
    assert list(again.labelled_documents()) == pages(3)


def test_a_dataset_that_fails_half_way_leaves_nothing(tenant):
    def documents():
        yield from pages(1) * 300
        raise UserError("a bad file")

    with pytest.raises(UserError):
        tenant.shard_sets.write("scans", documents())
    assert [file for file in tenant.store.rglob("*") if file.is_file()] == []


def test_only_the_best_trial_so_far_keeps_its_weights(tenant):
    job = tenant.job("forms", "key")
    for number, objective in enumerate([60, 70, 65], start=1):
        job.trial_run(number).model.mkdir(parents=True)
        job.record_trial(Trial(number, {}, "finished", objective, "", {}, [], 0))
    assert [job.trial_run(number).model.exists() for number in (1, 2, 3)] == [False, True, False]
