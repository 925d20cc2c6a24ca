"""How SROIE, DocVQA and the time corpus are found and split."""

import json
import shutil
from collections import Counter
from itertools import permutations

import pytest
from PIL import Image, ImageFilter, ImageOps

from doctta_platform.data.benchmarks.corpus import split_ranked
from doctta_platform.data.benchmarks.docvqa import domain_of
from doctta_platform.data.benchmarks.scan_quality import scan_faults, worst_first
from doctta_platform.data.benchmarks.splits import open_corpus, split_ids
from doctta_platform.data.benchmarks.sroie import find_receipts
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.specs.data import BENCHMARKS
from doctta_platform.tasks.metrics import METRICS, Counts
from support.corpora import write_questions, write_receipts, write_time_corpus


def splits_of(benchmark, folder, images=False, **settings):
    data = BENCHMARKS[benchmark](folder=str(folder), **settings)
    corpus = open_corpus(data, Progress(), images)
    return {
        split: {name: corpus.read(name, split, BoxRepairs()) for name in names}
        for split, names in split_ids(data, corpus).items()
    }


@pytest.mark.parametrize("benchmark", ["sroie", "docvqa", "semeval-time", "vrdu-adbuy"])
def test_missing_data_says_where_to_get_it(benchmark, tmp_path):
    for folder in (None, str(tmp_path), str(tmp_path / "absent")):
        with pytest.raises(UserError, match=r"get (it|them) from https://"):
            open_corpus(BENCHMARKS[benchmark](folder=folder), Progress())


def test_the_publishers_receipts_are_paired_and_the_worst_scans_are_the_target(tmp_path):
    write_receipts(tmp_path)
    for name in ("loop", "another"):
        (tmp_path / name).symlink_to(tmp_path)
    for file in list(tmp_path.glob("0*/X00009.*")):
        shutil.copy(file, file.with_stem("X00009(1)"))
    train, validation, target = splits_of(
        "sroie", tmp_path, target_pages=8, validation_pages=4
    ).values()
    assert (len(train), len(validation)) == (12, 4)
    assert sorted(target) == [f"X{number:05d}" for number in range(8)]


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        (0, lambda scan: scan.filter(ImageFilter.GaussianBlur(2))),
        (1, lambda scan: scan.rotate(3, fillcolor="white")),
        (2, lambda scan: ImageOps.colorize(scan.convert("L"), "black", "pink")),
        (3, lambda scan: ImageOps.expand(scan, 100, "white")),
    ],
    ids=["blur", "skew", "colour", "margin"],
)
def test_each_fault_of_a_scan_raises_its_own_measure(tmp_path, fault, spoil):
    (clean,) = write_receipts(tmp_path, count=9).glob("*/X00008.jpg")
    with Image.open(clean) as scan:
        spoil(scan).save(tmp_path / "spoilt.png")
    assert scan_faults(tmp_path / "spoilt.png")[fault] > scan_faults(clean)[fault] + 0.03


@pytest.mark.slow
def test_the_real_receipts_are_split_as_the_rule_says_and_nearly_all_values_are_found(real_data):
    splits = splits_of("sroie", real_data("sroie"))
    by_rule = split_ranked(worst_first(find_receipts(real_data("sroie"))[2]), 219, 39)
    assert [len(some) for some in splits.values()] == [368, 39, 219]
    # Another JPEG decoder may move a receipt or two across the border.
    assert len(splits["target"].keys() - set(by_rule["target"])) <= 3
    found = Counter(
        one.label for receipt in splits["train"].values() for one in entities_of(receipt.tags)
    )
    assert found.keys() == {"company", "date", "address", "total"}
    assert min(found.values()) > 360


@pytest.mark.parametrize(
    ("question", "domain"),
    [
        ("Who sent this E-mail?", "E"),
        ("What is in the Tables at the top?", "T"),
        ("What is the page number?", "L"),
        ("What does Figure 2 show?", "F"),
        ("Who holds the copyright on the vegetable newsletter?", None),
    ],
)
def test_a_questions_whole_words_decide_its_domain(question, domain):
    assert domain_of(question) == domain


@pytest.mark.parametrize(("source", "target"), list(permutations("EFTL", 2)))
def test_every_real_domain_pair_is_split_by_page(real_data, source, target):
    splits = splits_of("docvqa", real_data("docvqa"), source_domain=source, target_domain=target)
    assert len({page for some in splits.values() for page in some}) == sum(
        map(len, splits.values())
    )
    for split, pages in splits.items():
        domains = {
            domain_of(one.text) for page in pages.values() for one in page.document.questions
        }
        assert domains == {target if split == "target" else source}


def test_the_official_layout_gives_boxes_and_a_missing_image_is_named(tmp_path):
    write_questions(tmp_path)
    (tmp_path / "test_v1.0.json").write_text(
        json.dumps({"data": [{"questionId": "t", "question": "letter?", "image": "page001_1.png"}]})
    )
    splits = splits_of("docvqa", tmp_path)
    assert [len(some) for some in splits.values()] == [11, 1, 12]
    page = splits["target"]["page000_1"]
    assert len(page.document.boxes) == len(page.document.words) > len(page.answers) == 2
    with pytest.raises(UserError, match=r"page\d+_1.json: this backbone reads the page's image"):
        splits_of("docvqa", tmp_path, images=True)


def test_the_real_time_corpus_has_its_documents_and_our_words_can_spell_its_spans(real_data):
    train, validation, target = splits_of("semeval-time", real_data("semeval-time")).values()
    assert (len(train), len(validation), len(target)) == (69, 10, 47)
    assert sum(one.spans is not None for one in target.values()) == 17
    perfect = (METRICS["span_f1"](one, entities_of(one.tags), "given") for one in train.values())
    assert sum(perfect, Counts()).score > 99


def test_a_development_shift_and_a_length_limit_on_the_time_corpus(tmp_path):
    write_time_corpus(tmp_path)
    development = splits_of("semeval-time", tmp_path, validation_pages=2, development_pages=3)
    assert [name[:4] for name in development["target"]] == ["News"] * 3
    (long,) = tmp_path.glob("test_text/**/text #15/text #15")
    long.write_text("word " * 500)
    assert len(splits_of("semeval-time", tmp_path, max_target_words=499)["target"]) == 3
