"""How VRDU's forms are read, split and labelled."""

import hashlib
import math
from collections import Counter
from itertools import islice

import pytest

from doctta_platform.data.benchmarks.splits import open_corpus, split_ids, write_splits
from doctta_platform.data.benchmarks.vrdu import adbuy_template, registration_template
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.errors import UserError
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.progress import Progress
from doctta_platform.readers.vrdu import read_copied, read_published
from doctta_platform.specs.data import AdBuyData, RegistrationData
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from support.vrdu import copied, published, registration, write_lines, write_registrations

SIZES = {"source_pages": 12, "validation_pages": 3, "target_pages": 8}
FORM = registration("Amendment", 1)


@pytest.fixture
def tenant(tmp_path):
    return Tenant.open(str(tmp_path / "store"), "default")


def registrations(folder, **settings):
    return RegistrationData(folder=str(folder), **SIZES | settings)


def ids_of(data):
    return split_ids(data, open_corpus(data, Progress()))


def id_of(filename):
    return hashlib.sha256(filename.encode()).hexdigest()[:12]


def test_forms_are_labelled_as_by_a_csv_of_the_sources_columns(tmp_path, tenant):
    splits = write_splits(registrations(write_registrations(tmp_path)), tenant, Progress())

    assert [one.summary.documents for one in splits.datasets] == [9, 3, 8]
    assert {name: str(field) for name, field in splits.fields.items()} == {
        "file_date": "date, en_US",
        "registrant_name": "text, en_US",
        "registration_num": "text, en_US",
        "signer_name": "text, en_US",
    }
    assert splits.labels == tuple(splits.fields)
    assert any(note.endswith("foreign_principle_name, signer_title") for note in splits.notes)
    assert {one.document.words[0] for one in splits.train.labelled_documents()} == {"Short-Form"}
    for one in splits.target.labelled_documents():
        filename, _, values = registration("Amendment", int(one.fields["registration_num"]) - 4000)
        del values["signer_title"]
        assert one.document.id == id_of(filename)
        assert one.fields == values | {"signer_name": ""}
        tagged = [(mark.label, one.document.text_of_entity(mark)) for mark in one.entities]
        repeat = ("registration_num", values["registration_num"])
        assert tagged == [*reversed(values.items()), repeat]


def test_the_targets_values_have_no_say_in_the_sources_tags(tmp_path, tenant):
    # In the source either 7 may be the number. The target shows which, one way or the other.
    def form(template, number, lines):
        values = {"registrant_name": f"firm{number}", "registration_num": "7"}
        return published(f"{number}_{template}.pdf", [[f"name: firm{number}", *lines]], values)

    def source_beside(target):
        lines = {"Short-Form": ["room: 7", "desk: 7"], "Amendment": target}
        forms = [form(one, number, lines[one]) for one in lines for number in range(12)]
        write_lines(tmp_path / "dataset.jsonl", forms)
        splits = write_splits(registrations(tmp_path), tenant, Progress())
        return [(one.placed, one.doubtful) for one in splits.train.labelled_documents()]

    assert source_beside(["room: 7", "desk: 9"]) == source_beside(["room: 9", "desk: 7"])


def test_both_layouts_give_the_same_splits(tmp_path, tenant):
    for template in ("Short-Form", "Amendment"):
        forms = [copied(*registration(template, number)) for number in range(12)]
        unlabelled = copied(*registration(template, 20)) | {"fields": None}
        write_lines(tmp_path / "copy" / f"{template.lower()}.jsonl.xz", [unlabelled, *forms[::-1]])
    write_registrations(tmp_path / "repository")

    def contents(folder):
        splits = write_splits(registrations(tmp_path / folder), tenant, Progress())
        return [one for split in splits.datasets for one in split.labelled_documents()]

    for one, other in zip(contents("copy"), contents("repository/registration-form"), strict=True):
        assert one.document.words == other.document.words
        assert (one.document.id, one.fields, one.tags) == (
            other.document.id,
            other.fields,
            other.tags,
        )
        # The first word is at 100, 100 to 180, 120 on a page of 2000 by 2500.
        assert one.document.boxes[0] == pytest.approx((50, 40, 90, 48))
        assert other.document.boxes[0] == pytest.approx((50, 40, 90, 48))


def test_a_value_is_one_line_of_its_first_mark(tmp_path):
    form = copied("a.pdf", [["KABC |", "Main St"]], {"tv_address": "KABC |Main St"})
    form["fields"][0]["tokens"] = [0, 1, 2, 3]
    form["fields"].append({"label": "tv_address", "text": "later", "page": 0, "tokens": []})
    (read,) = read_copied(write_lines(tmp_path / "a.jsonl.xz", [form]))
    assert read.values == {"tv_address": "KABC Main St"}


def test_ad_buy_templates_are_told_by_their_printed_words_and_drawn_from_in_turn(tmp_path):
    wide, tall = (2500, 2000), (2000, 2500)
    heads = {
        "wideorbit-contract": ("Cash / Trade", tall),
        "wideorbit-invoice-landscape": ("Invoice Period", wide),
        "wideorbit-invoice-portrait": ("Invoice Period", tall),
        "katz-contract": ("KATZ TELEVISION GROUP", wide),
        "other": ("Order", tall),
    }
    forms = [
        published(f"{name}{number}.pdf", [[head, "Gross $9.00"]], {"gross_amount": "$9.00"}, size)
        for name, (head, size) in heads.items()
        for number in range(6)
    ]
    write_lines(tmp_path / "ad-buy-form" / "main" / "dataset.jsonl.gz", forms)
    template = {id_of(f"{name}{number}.pdf"): name for name in heads for number in range(6)}
    ids = ids_of(
        AdBuyData(folder=str(tmp_path), source_pages=6, validation_pages=1, target_pages=4)
    )
    assert {split: Counter(map(template.get, ids[split])) for split in ids} == {
        "train": {"wideorbit-contract": 5},
        "validation": {"wideorbit-contract": 1},
        "target": {"wideorbit-invoice-landscape": 2, "katz-contract": 2},
    }
    with pytest.raises(UserError, match=r"no labelled form .* sinclair-invoice.*split_files"):
        ids_of(AdBuyData(folder=str(tmp_path), target_templates="sinclair-invoice"))


def test_one_template_on_both_sides_shares_no_form_and_keeps_its_target(tmp_path):
    write_registrations(tmp_path)
    ids = ids_of(registrations(tmp_path, source_templates="Amendment", source_pages=4))
    assert len({name for names in ids.values() for name in names}) == 12
    assert ids["target"] == ids_of(registrations(tmp_path))["target"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_pages": 13}, r"found 12 .* lower data.target_pages"),
        ({"max_source_words": 12}, r"found 6 .* lower data.source_pages"),
    ],
)
def test_too_few_forms_name_the_setting_to_lower(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        ids_of(registrations(write_registrations(tmp_path), **settings))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.source_templates=katz-contract", "should be 'amendment', 'short-form' or"),
        ("data.target_templates=[]", "target_templates"),
        ("data.source_pages=8", "validation_pages are among source_pages"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_job("vrdu-registration", "laptop", [override])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (7, "should be keys with values"),
        ({"filename": "a.pdf", "annotations": []}, "ocr: is missing"),
        (published(*FORM) | {"annotations": [["file_date", "May"]]}, r"annotations\[0\]\[1\]"),
        (published(*FORM, size=(50, 50)), "word 0 .* lies off the 50x50 page"),
        (published(FORM[0], [], {}), "has no page"),
    ],
)
def test_a_bad_form_is_named_by_its_file_and_line(tmp_path, form, message):
    file = write_lines(tmp_path / "dataset.jsonl.gz", [published(*FORM), form])
    with pytest.raises(UserError, match=rf"dataset.jsonl.gz: line 2: {message}"):
        [one.document("a", BoxRepairs()) for one in read_published(file)]


def test_a_field_on_a_token_that_is_not_there_is_named(tmp_path):
    form = copied(*FORM)
    form["fields"][0]["tokens"] = [99]
    with pytest.raises(UserError, match=r"line 1: 'registrant_name' is on a page or a token"):
        list(read_copied(write_lines(tmp_path / "amendment.jsonl.xz", [form])))


@pytest.mark.parametrize("name", ["dataset.jsonl", "dataset.jsonl.gz", "amendment.jsonl.xz"])
def test_a_file_that_is_cut_short_or_is_something_else_is_named(tmp_path, name):
    file = write_lines(tmp_path / name, [published(*FORM)])
    for content in (file.read_bytes()[:100], b"<html>\xff"):
        file.write_bytes(content)
        with pytest.raises(UserError, match=rf"{name}: line 1: (cannot be read|not valid JSON)"):
            open_corpus(registrations(tmp_path), Progress())


def test_a_backbone_that_reads_images_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"backbone.encoder: .* image"):
        open_corpus(registrations(tmp_path), Progress(), images=True)


def test_long_forms_are_trained_on_as_a_teams_would_be(tmp_path, tenant, tiny_encoder):
    data = registrations(write_registrations(tmp_path, filler=40))
    overrides = [f"data.{key}={getattr(data, key)}" for key in data.model_fields_set]
    job = load_job("vrdu-registration", "laptop", [*overrides, f"backbone.encoder={tiny_encoder}"])
    spec = plan_job("sweep", job, tenant, Progress()).spec
    assert spec.data == job.data
    assert (spec.backbone.window_tokens, spec.backbone.window_overlap) == (128, 24)
    assert (spec.source.epochs, spec.source.patience) == (30, 2)
    assert spec.source.empty_window_share == 0.15


def test_a_model_is_adapted_to_the_other_template(bench, tmp_path):
    plan = bench.plan("vrdu-registration", "doctta", "adapt.epochs=1")
    assert plan.spec.adapt.diversity_weight == 0
    outcome = bench.worker(plan).run(bench.order(plan, tmp_path))
    assert outcome.failure is None
    assert math.isfinite(outcome.epochs[0]["loss"])


def test_the_rule_gives_the_real_copys_ad_buy_templates(real_data):
    for template in ("wideorbit-invoice-landscape", "katz-contract", "sinclair-invoice"):
        forms = read_copied(real_data("vrdu-adbuy") / f"{template}.jsonl.xz")
        assert set(map(adbuy_template, forms)) == {template}


def test_real_file_names_give_their_template(real_data):
    for template in ("amendment", "short-form"):
        forms = read_copied(real_data("vrdu-registration") / f"{template}.jsonl.xz")
        assert set(map(registration_template, islice(forms, 50))) == {template}
