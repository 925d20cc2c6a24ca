"""From a tenant's datasets to a job's splits and settings. No Ray is started."""

import pytest
import yaml

from doctta_platform import UserError, Workspace
from doctta_platform.data.leakage import text_keys
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from support.forms import make_form
from support.stores import serve


@pytest.fixture
def add(write, tmp_path):
    def add(name, seeds, change=lambda form: form):
        files = [write(f"{name}/{seed}.json", change(make_form(seed, 6))) for seed in seeds]
        Workspace(tmp_path / "store").add_data(name, files)

    return add


@pytest.fixture
def plan(write, tmp_path, tiny_encoder):
    def plan(*overrides, **job):
        job = {
            "data": {"source": "forms", "target": "march"},
            "backbone": {"encoder": str(tiny_encoder)},
        } | job
        spec = load_job(str(write("job.yaml", yaml.safe_dump(job))), "laptop", overrides)
        tenant = Tenant.open(str(tmp_path / "store"), "default")
        return plan_job("sweep", spec, tenant, Progress())

    return plan


def shifted(form):
    return form | {"width": 700}


def test_no_page_is_on_two_sides_even_if_it_was_scanned_twice(add, plan):
    add("forms", range(20))
    add("forms", range(20), shifted)
    add("march", range(15, 30), lambda form: form | {"width": 800})
    splits = plan().splits
    train, validation, target = map(text_keys, splits.by_name().values())
    assert (len(train | validation), len(target), len(train | validation | target)) == (20, 10, 30)
    assert not train & validation
    assert splits.train.summary.documents + splits.validation.summary.documents == 40
    assert "Left out of march: 5 documents that another split has" in splits.describe()


def test_a_page_keeps_its_side_as_the_dataset_grows(add, plan):
    add("march", [999])
    add("forms", range(100))
    before = plan().splits
    add("forms", range(100, 200))
    after = plan().splits
    assert text_keys(before.train) < text_keys(after.train)
    assert text_keys(before.validation) < text_keys(after.validation)


def test_the_targets_labels_change_neither_the_job_nor_its_labels(add, plan):
    def relabelled(form):
        return form | {"form": [entity | {"label": "secret"} for entity in form["form"]]}

    add("forms", range(8))
    add("march", range(20, 24))
    before = plan()
    add("march", range(20, 24), relabelled)
    after = plan()
    assert after.splits.target.fingerprint != before.splits.target.fingerprint
    assert (after.job.id, after.splits.labels) == (before.job.id, ("answer", "header", "question"))


def test_few_pages_get_more_epochs_unless_the_job_says(add, plan):
    add("forms", range(8))
    add("march", [20])
    assert (plan().spec.source.epochs, plan("source.epochs=2").spec.source.epochs) == (30, 2)


def test_a_jobs_fields_realign_the_csv(write, tmp_path, plan):
    rows = [{"id": f"d{n}", "text": f"Bill {n} of 01/02/2024, due 02/01/2024"} for n in range(4)]
    table = write("values.csv", "id,due\n" + "".join(f"d{n},2024-02-01\n" for n in range(3)))
    workspace = Workspace(tmp_path / "store")
    workspace.add_data("forms", write("a.json", rows[:3]), values=table)
    workspace.add_data("march", write("b.json", rows[3:]))

    def tagged(locale):
        one = next(plan(fields={"Due": "date"}, locale=locale).splits.train.labelled_documents())
        return one.document.text[slice(*one.spans[0].pieces[0])]

    assert (tagged("en_GB"), tagged("en_US")) == ("01/02/2024", "02/01/2024")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"data": {"source": "forms", "target": "forms"}}, "none may be on both sides"),
        ({"data": {"source": "letters", "target": "march"}}, "letters has no labelled document"),
        ({"data": {"source": "march", "target": "forms"}}, "at least two different"),
        ({"data": {"source": "forms", "target": "april"}}, "no dataset 'april'; it has forms"),
        ({"data": {"target": "march"}}, "data.source, or a model in from_model"),
        ({"data": {"source": "forms", "targte": "march"}}, "did you mean data.target"),
        ({"fields": {"total": "amount"}}, "fields.total: there is no such label"),
        ({"fields": {"answer": {"kind": "date"}}}, "fields.answer.kind"),
        ({"from_model": "tagger", "data": {"target": "letters"}}, "letters has plain text"),
        (
            {"from_model": "tagger", "data": {"target": "march"}, "select": "source-val"},
            "a search by source-val needs labelled documents",
        ),
        (
            {"from_model": "tagger", "data": {"target": "march"}, "method": "docuda"},
            "also trains on",
        ),
        (
            {"from_model": "tagger", "data": {"target": "march"}, "method": "bn"},
            "needs a batch norm",
        ),
    ],
)
def test_a_job_that_cannot_work_says_why(add, plan, write, tmp_path, source_model, job, message):
    add("forms", range(4))
    add("march", [20])
    Workspace(tmp_path / "store").add_data("letters", write("a.txt", "Dear Sir"))
    serve(tmp_path / "store", "tagger", source_model)
    with pytest.raises(UserError, match=message):
        plan(**job)


def test_a_labelled_page_is_learnt_from_or_checked_on_but_never_both(add, plan):
    add("forms", range(20))
    add("march", range(100, 130))
    add("reviewed", range(100, 110))
    add("checked", range(105, 115), shifted)
    splits = plan("data.reviewed=reviewed", "data.check=checked").splits
    reviewed, check = (text_keys(splits.handed_over[name]) for name in ("reviewed", "check"))
    target = text_keys(splits.target)
    assert (len(reviewed), len(check), len(target)) == (10, 5, 15)
    assert len(reviewed | check | target) == 30
    with pytest.raises(UserError, match="learnt from or judged by, but not both"):
        plan("data.reviewed=reviewed", "data.check=reviewed")
    with pytest.raises(UserError, match="tent cannot learn from reviewed pages"):
        plan("data.reviewed=reviewed", "method=tent")


def test_the_check_set_of_an_earlier_version_guards_later_jobs(add, plan, tmp_path, source_model):
    add("march", range(100, 110))
    add("checked", range(200, 230))
    serve(tmp_path / "store", "forms", source_model)
    Workspace(tmp_path / "store").calibrate("forms", "checked")
    job = {"name": "forms", "from_model": "forms", "data": {"target": "march"}, "backbone": {}}
    guarded = plan(**job)
    assert guarded.spec.data.check == "checked"
    assert guarded.splits.handed_over["check"].summary.documents == 30
    for other in ("data.check=null", "data.target=checked", "data.reviewed=checked"):
        assert "check" not in plan(other, **job).splits.handed_over


@pytest.mark.parametrize(
    ("lines", "from_csv", "settings", "expected"),
    [
        (200, True, [], (128, 0.15, 2)),
        (200, True, ["backbone.window_tokens=256", "source.patience=0"], (256, 0.15, 0)),
        (6, True, [], (512, 1, 0)),
        (200, False, [], (512, 1, 0)),
    ],
)
def test_only_long_documents_labelled_from_a_csv_train_on_fewer_windows(
    lines, from_csv, settings, expected, tiny_encoder, write, tmp_path
):
    for seed in range(3):
        form = make_form(seed, lines)
        for entity in form["form"] if from_csv else ():
            entity["label"] = "other"
        form["form"][0]["words"][0]["text"] = f"QM-{seed}"
        write(f"forms/{seed}.json", form)
    if from_csv:
        write("forms/values.csv", "file,number\n" + "".join(f"{n}.json,QM-{n}\n" for n in range(3)))
    Workspace(tmp_path / "store").add_data("forms", tmp_path / "forms")
    job = write(
        "job.yaml", {"data": {"source": "forms"}, "backbone": {"encoder": str(tiny_encoder)}}
    )
    tenant = Tenant.open(str(tmp_path / "store"), "default")

    spec = plan_job("train", load_job(str(job), "laptop", settings), tenant, Progress()).spec
    source = spec.source
    assert (spec.backbone.window_tokens, source.empty_window_share, source.patience) == expected
