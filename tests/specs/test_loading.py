import pytest

from doctta_platform.errors import UserError
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.search import Interval


@pytest.mark.parametrize("preset", ["quick", "laptop", "gpu"])
def test_each_of_our_presets_searches_its_methods_settings(preset):
    assert set(load_job("funsd", preset).search.space) == {"learning_rate", "prior_reach"}
    assert set(load_job("funsd", preset, ["method=doctta"]).search.space) == {
        *("learning_rate", "batch_size", "entropy_threshold", "diversity_weight")
    }


@pytest.mark.parametrize(
    ("preset", "overrides", "method", "rule"),
    [
        ("laptop", [], "steady", "label-free"),
        ("laptop", ["adapt.epochs=1", "select=Source-Val"], "steady", "source-val"),
        ("laptop", ["adapt.diversity_weight=0"], "doctta", "label-free"),
        ("laptop", ["search.space.entropy_threshold=[1, 2]"], "doctta", "label-free"),
        ("paper", [], "doctta", "source-val"),
    ],
)
def test_a_job_without_a_method_gets_ours_unless_it_was_written_for_doctta(
    preset, overrides, method, rule
):
    spec = load_job("funsd", preset, overrides)
    assert (spec.method, spec.select) == (method, rule)


def test_set_overrides_the_file_which_overrides_the_preset(tmp_path):
    file = tmp_path / "Forms.yaml"
    file.write_text("source: {epochs: 7}\nseed: 3\nresources:\n", encoding="utf-8-sig")
    spec = load_job(str(file), "quick", ["seed=4", " source.learning_rate = 1e-4"])
    assert (spec.name, spec.seed, spec.source.epochs) == ("forms", 4, 7)
    assert spec.source.learning_rate == 0.0001
    assert spec.search.trials == 3


def test_a_files_own_space_is_the_whole_space_and_an_empty_one_needs_one_trial(tmp_path):
    file = tmp_path / "job.yaml"
    file.write_text("search: {trials: 5, space: {epochs: [1, 2]}}")
    assert load_job(str(file), "laptop").search.space == {"epochs": (1, 2)}
    assert load_job(str(file), "laptop", ["adapt.epochs=3"]).search.trials == 1


def test_letter_case_does_not_matter_in_a_choice():
    typed = load_job("FUNSD", "Quick", ["method=Steady", "source.schedule=Linear"])
    assert typed == load_job("funsd", "quick")


def test_a_value_set_under_adapt_is_no_longer_searched():
    spec = load_job("funsd", "laptop", ["adapt.learning_rate=3e-5"])
    assert "learning_rate" not in spec.search.space
    assert spec.trial_settings({"batch_size": 2}).learning_rate == 3e-5


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("learning_rate=[1e-5, 2e-5]", (1e-5, 2e-5)),
        ("learning_rate=1000", (1000,)),
        ("learning_rate={low: 1e-6, high: 1e-3}", Interval(low=1e-6, high=1e-3, log=True)),
        ("learning_rate=null", None),
    ],
)
def test_a_searched_setting_can_be_redefined(override, expected):
    spec = load_job("funsd", "laptop", [f"search.space.{override}"])
    assert spec.search.space.get("learning_rate") == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("search.trails=4", "unknown key search.trails; did you mean search.trials"),
        ("search.trials=many", "search.trials: should be a valid integer.*'many'"),
        ("search.trials=yes", "search.trials: should be a number"),
        ("search.trials=0", "search.trials: should be greater than or equal to 1"),
        ("search.trials", "write key=value"),
        ("search=3", "search: should be keys with values"),
        ("seed=", "seed"),
        ("adapt.learning_rate=.nan", "adapt.learning_rate: should be a finite number"),
        ("search.space.rate=[1]", "rate is not one of"),
        ("search.space.batch_size=[0]", "batch_size: should be greater"),
        ("search.space.batch_size=[]", "batch_size has no choices"),
        ("search.space.learning_rate.low=1", "low may not be above high"),
        ("search.space.hide_masked={low: 0, high: 1}", "needs a list of choices"),
        ("name=../x", "cannot name a job"),
        ("seed=!!bool x", "not readable as YAML"),
        ("method=mean-teacher", "there is no method 'mean-teacher'; choose from source-only"),
        ("data.benchmark=cord", "there is no benchmark 'cord'"),
        ("data=3", "data: should be keys with values"),
        ("data.source_domain=E", "unknown key data.source_domain"),
        ("adapt.stages=2", "unknown key adapt.stages"),
        ("search.sampler=grid", "a grid needs a list for learning_rate"),
    ],
)
def test_a_wrong_override_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_job("funsd", "laptop", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: seed is given twice"),
        ("seed: 1\nsource: [", "line 2"),
        ("adapt: {epochs: 2}\nsearch: {space: {epochs: [1]}}", "both fixed"),
        ("when: {method: tent}", "when: should be a list of cases"),
        ("when: [{method: tnet}]", "case 1 of when: there is no method 'tnet'"),
        ("when: [{method: tent, adapt: {stages: 2}}]", "case 1 of when: unknown key adapt.stages"),
        ("search: {space: {stages: [2]}}", "unknown key search.space.stages"),
        ("- 1", "a job is keys with values"),
        ("Source: {}", "did you mean source"),
        ("a: &x [1]\nb: [*x, *x]", "aliases"),
        ("seed: !!python/name:os.system", "could not determine a constructor"),
        pytest.param("[" * 5000, "nested more than", id="deep"),
        pytest.param("#" * 200_000, "larger than the limit", id="large"),
    ],
)
def test_a_wrong_job_file_is_named_with_the_place(tmp_path, content, message):
    (tmp_path / "job.yaml").write_text(content)
    with pytest.raises(UserError, match=rf"job\.yaml.*{message}"):
        load_job(str(tmp_path / "job.yaml"), "laptop")
