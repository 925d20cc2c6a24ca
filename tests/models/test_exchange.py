"""Import and export, with plain transformers as the judge."""

import json
import subprocess
import sys

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForQuestionAnswering,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from doctta_platform import UserError, Workspace, load_model
from doctta_platform.documents.tags import tag_set
from doctta_platform.documents.text import sentences_document
from doctta_platform.models.exchange import load_export
from doctta_platform.models.tagger import Tagger
from doctta_platform.windows.batch import pack
from support.encoders import write_tiny_encoder
from support.forms import make_form
from support.stores import serve

WORDS = ["Ship", "to", "north", "depot", "12", "May"]
BIO = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC")


def checkpoint(folder, kind="bert", labels=BIO, auto_class=AutoModelForTokenClassification):
    config = AutoConfig.from_pretrained(write_tiny_encoder(folder, kind))
    config.id2label, config.initializer_range = dict(enumerate(labels)), 0.5
    torch.manual_seed(1)
    auto_class.from_config(config).save_pretrained(folder)
    return folder


def their_logits(folder):
    inputs = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)(
        WORDS, is_split_into_words=True, return_tensors="pt"
    )
    logits = AutoModelForTokenClassification.from_pretrained(folder)(**inputs).logits[0]
    return logits[[inputs.word_ids().index(word) for word in range(len(WORDS))]]


def our_logits(tagger):
    windows = tagger.processor.encode(sentences_document("a", [WORDS])).windows
    return tagger.network(pack(windows, torch.device("cpu"))).tags


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "store")


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_an_import_and_its_export_compute_what_the_checkpoint_does(workspace, tmp_path, kind):
    folder = checkpoint(tmp_path / "My Model.v2", kind)
    imported = workspace.import_model(folder)
    assert (imported.model, imported.serving, imported.labels) == ("my-model-v2", 1, ["PER", "LOC"])
    assert workspace.import_model(folder).version == 1
    assert workspace.export_model("my-model-v2", tmp_path / "out").transformers
    expected = their_logits(folder)
    torch.testing.assert_close(
        our_logits(load_export(tmp_path / "out")), expected, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(their_logits(tmp_path / "out"), expected)


@pytest.mark.parametrize(
    ("kind", "count", "auto_class"),
    [
        ("layoutlm", 5, AutoModelForTokenClassification),
        ("lilt", 5, AutoModelForTokenClassification),
        ("layoutlmv3", 11, AutoModelForTokenClassification),
        ("distilbert", 2, AutoModelForQuestionAnswering),
        ("layoutlmv3", 2, AutoModelForQuestionAnswering),
    ],
)
def test_layout_and_question_models_leave_with_the_weights_that_they_came_with(
    workspace, tmp_path, kind, count, auto_class
):
    folder = checkpoint(tmp_path / "in", kind, tag_set("abcde")[:count], auto_class)
    assert (workspace.import_model(folder).task == "qa") == (count == 2)
    assert workspace.export_model("in", tmp_path / "out").transformers
    came, left = (
        auto_class.from_pretrained(one).state_dict() for one in (folder, tmp_path / "out")
    )
    torch.testing.assert_close(left, came)


@pytest.mark.parametrize(
    ("labels", "always", "tags"),
    [
        (("O", "I-PER"), 1, ["B-PER", "I-PER"]),
        (("PER", "O"), 0, ["B-PER", "I-PER"]),
        (("O", "B-PER", "I-PER", "E-PER", "S-PER"), 4, ["B-PER", "B-PER"]),
    ],
)
def test_a_checkpoints_own_tag_scheme_is_read_and_given_back(
    workspace, tmp_path, write, labels, always, tags
):
    model = AutoModelForTokenClassification.from_pretrained(
        checkpoint(tmp_path / "in", labels=labels)
    )
    model.classifier.bias.data[always] = 100
    model.save_pretrained(tmp_path / "in")
    workspace.import_model(tmp_path / "in")
    assert workspace.model("in").predict(write("a.txt", "north depot"))[0].tags == tags
    workspace.export_model("in", tmp_path / "out")
    assert tuple(AutoConfig.from_pretrained(tmp_path / "out").id2label.values()) == labels


def test_a_head_for_more_labels_keeps_what_it_knew(workspace, tmp_path):
    workspace.import_model(checkpoint(tmp_path / "in"))
    (files,) = tmp_path.glob("store/tenants/default/models/in/files/*")
    before = Tagger.load(files)
    after = before.to_train_on(tag_set(["DATE", "LOC", "PER"]), seed=0)
    same_tags = [after.config.tags.index(tag) for tag in BIO]
    torch.testing.assert_close(our_logits(after)[:, same_tags], our_logits(before))


def test_what_is_no_such_checkpoint_is_refused(workspace, tiny_encoder, tmp_path):
    with pytest.raises(UserError, match="has no head for token classification"):
        workspace.import_model(tiny_encoder)
    (checkpoint(tmp_path / "cut") / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match="transformers cannot load it"):
        workspace.import_model(tmp_path / "cut")
    with pytest.raises(UserError, match="neither a folder nor a hub name"):
        workspace.import_model(tmp_path / "nothing")


def test_a_graft_exports_with_its_card_and_loads_without_ray(tmp_path, source_model, write):
    workspace = Workspace(serve(tmp_path / "store", "forms", source_model, answer="date"))
    assert not workspace.export_model("forms", tmp_path / "out").transformers
    card = (tmp_path / "out/README.md").read_text()
    assert "# forms, version 1" in card
    assert "type: date" in card
    with pytest.raises(UserError, match="is not empty"):
        workspace.export_model("forms", tmp_path / "out")

    page = write("page.json", make_form(900, lines=4))
    program = (
        "import json, sys, doctta_platform;"
        "(result,) = doctta_platform.load_model(sys.argv[1]).predict(sys.argv[2]);"
        "print(json.dumps([result.tags, 'ray' in sys.modules]))"
    )
    out = subprocess.check_output([sys.executable, "-c", program, tmp_path / "out", page])
    (expected,) = workspace.model("forms").predict(page)
    assert json.loads(out) == [expected.tags, False]
    workspace.import_model(tmp_path / "out", "again")
    assert (
        workspace.model("again").predict(page)[0].fields
        == load_model(tmp_path / "out").predict(page)[0].fields
        == expected.fields
    )
