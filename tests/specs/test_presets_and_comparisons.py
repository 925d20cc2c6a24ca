import pytest
import yaml

from doctta_platform.errors import UserError
from doctta_platform.selection.search import propose
from doctta_platform.specs.comparison import load_comparison
from doctta_platform.specs.data import BENCHMARKS
from doctta_platform.specs.layers import fields_of
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.methods import METHODS
from doctta_platform.specs.presets import CASES, PAPER_GRID, PRESETS


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("job", BENCHMARKS)
def test_every_method_has_a_job_that_can_be_written_out_and_run_again(job, preset, tmp_path):
    for method, kind in METHODS.items():
        lacks_fields = kind.learns_matches and not job.startswith(("vrdu", "sroie"))
        if not lacks_fields and (job != "docvqa" or not kind.needs_classes_for):
            written = load_job(job, preset, [f"method={method}"]).as_job_file()
            (tmp_path / "job.yaml").write_text(yaml.safe_dump(written))
            assert load_job(str(tmp_path / "job.yaml"), "laptop").as_job_file() == written
            restricted = "layoutlmv" in written["backbone"]["encoder"]
            assert restricted == (preset == "paper" and job != "semeval-time")


def test_no_preset_names_a_setting_that_every_method_would_ignore():
    assert {key for case in CASES for key in case.get("adapt", {})} <= fields_of(
        METHODS.values()
    ).keys()


def test_the_paper_preset_tries_each_point_of_the_published_grid_once():
    spec = load_job("funsd", "paper")
    points = [propose(spec.search, 0, number, []) for number in range(1, spec.search.trials + 1)]
    assert len({tuple(point.items()) for point in points}) == len(points) == 3 * 2 * 8 * 2
    assert {point["entropy_threshold"] for point in points} == {1.5, 2}
    assert (spec.adapt.hide_masked, spec.adapt.diversity_weight, spec.adapt.mvlm_weight) == (
        True,
        1,
        1,
    )
    assert load_job("funsd", "paper", ["method=tent"]).search.trials == 3 * 2 * 8


def test_the_job_funsd_doctta_is_the_papers_protocol_on_a_laptop():
    spec = load_job("funsd-doctta", "laptop")
    searched = ("learning_rate", "batch_size", "entropy_threshold")
    assert spec.search.space == {key: tuple(PAPER_GRID[key]) for key in searched}
    assert (spec.method, spec.select, spec.search.sampler) == ("doctta", "source-val", "tpe")
    assert spec.search.trials >= 8 > spec.search.random_trials
    adapt = spec.adapt
    assert (adapt.hide_masked, adapt.diversity_weight, adapt.mvlm_weight) == (True, 1, 1)


@pytest.mark.parametrize(
    ("job", "overrides", "expected"),
    [
        ("funsd", [], (200, 32, 5e-5)),
        ("sroie", [], (200, 32, 5e-5)),
        ("docvqa", [], (70, 64, 5e-5)),
        ("docvqa", ["data.source_domain=f"], (70, 64, 1e-5)),
    ],
)
def test_the_paper_preset_has_the_published_source_schedules(job, overrides, expected):
    source = load_job(job, "paper", overrides).source
    assert (source.epochs, source.batch_size, source.learning_rate) == expected


def test_the_paper_preset_has_self_adapters_one_setting():
    spec = load_job("semeval-time", "paper", ["method=sloughing"])
    adapt = spec.adapt
    assert (adapt.stages, adapt.sloughs, adapt.epochs, adapt.batch_size) == (3, 3, 4, 1)
    assert (adapt.reliable_under, adapt.slough_under, adapt.learning_rate) == (0.1, 0.01, 5e-5)
    assert spec.search.trials == 1


def test_another_method_keeps_those_of_a_files_settings_that_it_has(tmp_path):
    (tmp_path / "job.yaml").write_text(
        "adapt: {epochs: 7, mvlm_weight: 0}\nwhen: [{method: Tent, adapt: {batch_size: 3}}]"
    )
    tent, shot = (
        load_job(str(tmp_path / "job.yaml"), "laptop", [f"method={m}"]) for m in ("tent", "shot")
    )
    assert (tent.adapt.epochs, tent.adapt.batch_size, list(tent.search.space)) == (
        7,
        3,
        ["learning_rate"],
    )
    assert "batch_size" in shot.search.space


@pytest.mark.parametrize("job", ["sroie", "docvqa", "semeval-time"])
def test_only_the_paper_preset_pulls_rare_labels_toward_uniform(job):
    for preset in PRESETS:
        spec = load_job(job, preset, ["method=doctta"])
        assert "diversity_weight" not in spec.search.space
        assert spec.adapt.diversity_weight == (preset == "paper")


def test_a_case_holds_for_the_default_domain_and_cannot_split_a_comparison(tmp_path):
    (file := tmp_path / "job.yaml").write_text(
        "data: {benchmark: docvqa}\n"
        "when: [{source_domain: T, seed: 9}, {method: tent, data: {target_domain: F}}]"
    )
    assert load_job(str(file), "laptop").seed == 9
    with pytest.raises(UserError, match="doctta and tent differ in data"):
        load_comparison(str(file), "laptop", [], "doctta,tent", 1)


def test_bn_without_a_batch_norm_is_refused():
    with pytest.raises(UserError, match="bn needs a batch norm"):
        load_job("funsd", "laptop", ["method=bn", "backbone.bottleneck=0"])


def test_a_comparison_shares_one_source_and_gives_each_method_the_overrides_that_it_has():
    overrides = ["seed=5", "adapt.mvlm_weight=0.5"]
    tent, doctta = load_comparison("funsd", "laptop", overrides, "TENT, doctta:epochs=9,tent", 2)
    assert (tent.label, doctta.label) == ("tent", "doctta:epochs=9")
    assert [(spec.seed, spec.seed_of_source, spec.search.trials) for spec in tent.seeds] == [
        (5, 5, 1),
        (6, 5, 1),
    ]
    assert (doctta.seeds[1].adapt.epochs, doctta.seeds[1].adapt.mvlm_weight) == (9, 0.5)

    (tent,) = load_comparison("funsd", "laptop", [], "tent", 2, search=True, retrain_source=True)
    assert [(spec.seed_of_source, spec.search.trials) for spec in tent.seeds] == [(0, 8), (1, 8)]


@pytest.mark.parametrize(
    ("methods", "overrides", "message"),
    [
        ("tent,docta", [], "there is no method 'docta'"),
        (" , ", [], "name some of"),
        ("tent:epochs", [], "write method:key=value"),
        ("tent:epoch=1", [], "did you mean epochs"),
        ("tent:epochs=-1", [], "adapt.epochs: should be greater"),
        ("tent,bn", ["adapt.mvlm_weight=0"], "unknown key adapt.mvlm_weight"),
        ("tent", ["method=bn"], "with --methods"),
    ],
)
def test_a_wrong_comparison_is_named(methods, overrides, message):
    with pytest.raises(UserError, match=message):
        load_comparison("funsd", "laptop", overrides, methods, 1)
