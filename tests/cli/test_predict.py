import json
import os
import random
import subprocess
import sys

import pytest
import torch

from doctta_platform.models.network import Logits, Network
from support.forms import make_form, write_form
from support.stores import serve
from support.training import TAGS


@pytest.fixture(scope="module")
def store(tmp_path_factory, source_model):
    return serve(tmp_path_factory.mktemp("store"), "forms", source_model)


@pytest.fixture
def predict(cli, store, tmp_path):
    def predict(*forms, options=()):
        files = [write_form(tmp_path / f"{number}.json", one) for number, one in enumerate(forms)]
        status, out, err = cli("predict", "forms", *files, "--store", store, "--json", *options)
        assert status == 0, err
        return json.loads(out)

    return predict


def form_of(texts):
    def box(index):
        left, top = 70 * (index % 8), 20 * (index // 8)
        return [left, top, left + 60, top + 12]

    return {"form": [{"words": [{"text": text, "box": box(i)} for i, text in enumerate(texts)]}]}


def words_of(form):
    return [word for entity in form["form"] for word in entity["words"]]


def test_a_page_comes_back_with_its_entities_in_its_own_units(predict):
    form = make_form(900, lines=4)
    (result,) = predict(form)
    assert (result["model"], result["version"]) == ("forms", 1)
    expected = [
        {
            "label": entity["label"],
            "text": " ".join(word["text"] for word in entity["words"]),
            "box": entity["words"][0]["box"][:2] + entity["words"][-1]["box"][2:],
            "page": 1,
        }
        for entity in form["form"][:-1]
    ]
    assert [{key: one[key] for key in expected[0]} for one in result["entities"]] == expected
    assert all(0.3 < one["confidence"] <= 1 for one in result["entities"])


def test_a_page_of_3000_words_gets_3000_tags(predict):
    (result,) = predict(form_of(["Date:", "today", "Total:", "450"] * 750))
    assert len(result["tags"]) == 3000
    assert max(word for entity in result["entities"] for word in entity["words"]) > 2990


@pytest.mark.parametrize("span", [range(1495, 1500), range(40, 140)], ids=["last", "across"])
def test_an_entity_at_the_end_or_across_windows_comes_out_once(predict, monkeypatch, span):
    def tag_by_spelling(_, batch):
        # Stands in for a perfect model: the entity is the run of digits, begun by a capital.
        title, digits = batch.layout.flags[:, [10, 13]].long().T
        tags = title * TAGS.index("B-answer") + digits * TAGS.index("I-answer")
        return Logits(9.0 * torch.eye(len(TAGS))[tags], torch.zeros(0), torch.zeros(0))

    monkeypatch.setattr(Network, "forward", tag_by_spelling)
    texts = ["paper"] * 1500
    texts[span.start : span.stop] = ["Total"] + ["450"] * (len(span) - 1)
    (result,) = predict(form_of(texts))
    assert [entity["words"] for entity in result["entities"]] == [list(span)]


def test_every_odd_word_gets_one_result_with_its_own_text(predict):
    texts = ["", " ", "\u200b", "ﬁ", "한글", "N/A", "None", "007", '"', "-" * 5000, "Date:"]
    (result,) = predict(form_of(texts))
    assert result["words"] == texts
    assert len(result["tags"]) == len(texts)
    for entity in result["entities"]:
        assert entity["text"] == " ".join(texts[word] for word in entity["words"])


def test_a_blank_word_neither_breaks_an_entity_nor_changes_the_result(predict):
    form = make_form(900, lines=2)
    (clean,) = predict(form)
    form["form"][0]["words"].insert(1, {"text": " ", "box": [1, 1, 5, 5]})
    (result,) = predict(form)
    assert result["tags"] == ["B-header", "I-header", *clean["tags"][1:]]
    assert result["entities"][0]["words"] == [0, 2]


def test_a_blank_page_gives_an_empty_result_alone_or_among_others(predict):
    (alone,) = predict({"form": []})
    assert (alone["entities"], alone["tags"]) == ([], [])
    among = predict(make_form(1, 2), form_of([" "]), make_form(2, 2))
    assert [len(result["entities"]) for result in among] == [5, 0, 5]


def test_in_geometric_order_a_shuffled_page_gives_the_same_entities(predict):
    form = make_form(900, lines=4)
    words = words_of(form)
    origin = random.Random(0).sample(range(len(words)), len(words))
    shuffled = form | {"form": [{"words": [words[index] for index in origin]}]}
    plain, mixed = predict(form, shuffled, options=["--word-order", "geometric"])
    assert len(plain["entities"]) == 9
    mapped_back = [[origin[word] for word in entity["words"]] for entity in mixed["entities"]]
    assert mapped_back == [entity["words"] for entity in plain["entities"]]
    assert mixed["tags"] == [plain["tags"][index] for index in origin]


def test_a_process_with_another_hash_seed_predicts_the_same(predict, store, tmp_path):
    (here,) = predict(make_form(900, lines=4))
    command = [sys.executable, "-m", "doctta_platform", "predict", "forms", tmp_path / "0.json"]
    environment = os.environ | {"PYTHONHASHSEED": "12345", "HF_HUB_OFFLINE": "1"}
    out = subprocess.check_output([*command, "--store", store, "--json"], env=environment)
    assert json.loads(out)[0]["entities"] == here["entities"]


def test_markup_and_escape_codes_in_a_page_are_printed_as_text(cli, store, tmp_path):
    form = make_form(900, lines=2)
    form["form"][2]["words"][0]["text"] = "[/bold]\x1b[2J"
    status, out, _ = cli(
        "predict", "forms", write_form(tmp_path / "a.json", form), "--store", store
    )
    assert status == 0
    assert r"[/bold]\x1b[2J" in out


def test_repaired_boxes_are_counted_on_stderr(cli, store, tmp_path):
    form = make_form(900, lines=2)
    words_of(form)[0]["box"] = [-3, 30, 640, 20]
    _, _, err = cli("predict", "forms", write_form(tmp_path / "a.json", form), "--store", store)
    assert "1 clipped to the page, 1 with their corners swapped" in err
