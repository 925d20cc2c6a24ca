"""The real transformers classes at a tiny size, beside their own processors and heads."""

import io
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

from doctta_platform.documents.document import Question
from doctta_platform.errors import UserError
from doctta_platform.methods.supervised import Supervised
from doctta_platform.models import hub
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.kinds import KINDS
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import BackboneSettings, SourceSettings
from doctta_platform.tasks.registry import TASKS
from doctta_platform.training.datasets import Examples
from doctta_platform.training.loop import Trainer
from doctta_platform.windows.batch import pack
from support.encoders import write_tiny_encoder
from support.forms import document_of
from support.training import TAGS, pages

CPU = torch.device("cpu")
QUESTION = "Ship to which dock?"
V2 = pytest.param(
    "layoutlmv2",
    marks=pytest.mark.skipif(not find_spec("detectron2"), reason="needs scripts/setup-detectron2"),
)
BACKBONES = ["bert", "roberta", "layoutlm", V2, "layoutlmv3", "lilt"]


def noise(seed):
    return Image.fromarray(
        np.random.default_rng(seed).integers(256, size=(90, 70, 3), dtype=np.uint8)
    )


def with_image(document, seed=0):
    noise(seed).save(content := io.BytesIO(), "PNG")
    return replace(document, images=(content.getvalue(),))


@pytest.fixture
def build(tmp_path):
    def build(kind, task="entities", model_class=transformers.AutoModel, **settings):
        folder = write_tiny_encoder(tmp_path / kind, kind, model_class)
        backbone = BackboneSettings(encoder=str(folder), graft=False, **settings)
        return Tagger.from_pretrained(backbone, TAGS, seed=0, task=TASKS[task])

    return build


def batch_of(tagger, *documents):
    return pack([w for one in documents for w in tagger.processor.encode(one).windows], CPU)


@pytest.mark.parametrize("task", ["entities", "qa"])
@pytest.mark.parametrize("kind", [V2, "layoutlmv3", "lilt"])
def test_our_inputs_are_what_the_models_own_processor_gives(build, kind, task):
    tagger, documents = (
        build(kind, task, boxes="word"),
        [pages(1, lines)[0].document for lines in (1, 4)],
    )
    asked = (Question("1", QUESTION),) * (task == "qa")
    batch = batch_of(
        tagger, *(replace(with_image(one, n), questions=asked) for n, one in enumerate(documents))
    )
    ours = tagger.network.inputs(batch)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tagger.config.backbone.encoder)
    words = [list(one.words) for one in documents]
    texts = ([QUESTION] * 2, words) if task == "qa" else (words,)
    options = {
        "boxes": [np.array(one.boxes, int).tolist() for one in documents],
        "padding": True,
        "return_tensors": "pt",
    }
    if kind == "lilt":
        theirs = tokenizer(*texts, **options)
    else:
        name = type(tokenizer).__name__.removesuffix("Tokenizer")
        images = getattr(transformers, f"{name}ImageProcessorPil")(apply_ocr=False)
        theirs = getattr(transformers, f"{name}Processor")(images, tokenizer)(
            [noise(0), noise(1)], *texts, **options
        )
    assert ours.keys() - theirs.keys() <= {"token_type_ids"}
    for name, value in theirs.items():
        torch.testing.assert_close(ours[name], value, check_dtype=False, msg=name)


def test_layoutlm_gets_boxes_as_its_documentation_lays_them_out(build):
    tagger, document = build("layoutlm"), document_of(["paper", "42"], columns=2)
    ours = tagger.network.inputs(batch_of(tagger, document))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tagger.config.backbone.encoder)
    assert ours["input_ids"].tolist() == [tokenizer("paper 42")["input_ids"]]
    first, second = [0, 0, 450, 250], [500, 0, 950, 250]
    assert ours["bbox"].tolist() == [[[0] * 4, first, second, second, [1000] * 4]]


def test_lilt_gets_one_box_for_the_words_that_closely_follow_each_other(build):
    tagger = build("lilt")
    boxes = ((0, 0, 50, 250), (55, 0, 100, 250), (800, 0, 900, 250))
    (window,) = tagger.processor.encode(replace(document_of(["a", "b", "c"]), boxes=boxes)).windows
    assert window.page_boxes.tolist() == [[0, 0, 100, 250]] * 2 + [[800, 0, 900, 250]]


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_a_squad_checkpoint_scores_each_word_as_transformers_does(build, kind):
    tagger = build(kind, "qa", transformers.AutoModelForQuestionAnswering)
    folder, words = tagger.config.backbone.encoder, ["dock", "42", "paper"]
    document = replace(document_of(words), questions=(Question("1", QUESTION),))
    ours = tagger.network(batch_of(tagger, document)).tags

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    inputs = tokenizer(QUESTION.split(), words, is_split_into_words=True, return_tensors="pt")
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)(**inputs)
    theirs = torch.cat([stock.start_logits, stock.end_logits])
    spans = [slice(*inputs.word_to_tokens(word, sequence_index=1)) for word in range(3)]
    expected = torch.stack([theirs[:, span].amax(dim=1) for span in [slice(1), *spans]], dim=1)
    torch.testing.assert_close(ours[:, :4], expected, atol=1e-5, rtol=1e-4)
    assert not ours.softmax(-1)[:, 4:].any()


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "layoutlm"])
def test_a_checkpoints_own_masked_word_head_becomes_the_mvlm_head(build, kind):
    tagger = build(kind, model_class=transformers.AutoModelForMaskedLM)
    batch = replace(batch_of(tagger, pages(1)[0].document), masked_tokens=torch.tensor([2, 5]))
    inputs = (
        tagger.network.inputs(batch) if kind == "layoutlm" else {"input_ids": batch.token_ids[None]}
    )
    stock = transformers.AutoModelForMaskedLM.from_pretrained(tagger.config.backbone.encoder)
    expected = stock(**inputs).logits[0, [2, 5]]
    # Our head's layer norm has torch's epsilon, which shows at these tiny variances.
    assert torch.cosine_similarity(tagger.network(batch).vocabulary, expected).min() > 0.9999


@pytest.mark.parametrize("kind", BACKBONES)
def test_it_learns_tags_and_masked_words_and_loads_back_the_same(build, kind, tmp_path):
    tagger = build(kind)
    labelled = [replace(one, document=with_image(one.document)) for one in pages(4, lines=2)]
    settings = SourceSettings(
        epochs=12, batch_size=4, learning_rate=1e-2, mask_share=0.4, mvlm_weight=1
    )
    examples = Examples.of(map(tagger.processor.encode_labelled, labelled))
    trainer = Trainer(
        Supervised(tagger, settings),
        examples,
        seed=0,
        context=DistributedContext(),
        token_budget=999,
    )
    while not trainer.finished:
        trainer.train_epoch()
    for loss in ("tags", "mvlm"):
        assert trainer.epochs[-1][loss] < 0.9 * trainer.epochs[0][loss]

    tagger.save(tmp_path)
    documents = [one.document for one in labelled]
    together = tagger.network.eval()(batch_of(tagger, *documents)).tags
    loaded = Tagger.load(tmp_path)
    one_by_one = [loaded.network(batch_of(loaded, one)).tags for one in documents]
    torch.testing.assert_close(together, torch.cat(one_by_one), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", BACKBONES)
def test_it_heeds_boxes_and_images_if_it_should_and_never_a_hidden_token(build, kind):
    tagger, document = build(kind), with_image(document_of(["date", "today", "paper"]))

    def last_word(document=document, **changes):
        return tagger.network(replace(batch_of(tagger, document), **changes)).tags[-1]

    moved = replace(document, boxes=document.boxes[::-1])
    assert torch.equal(last_word(), last_word(moved)) != KINDS[kind].needs_boxes
    assert torch.equal(last_word(), last_word(with_image(document, 1))) != KINDS[kind].needs_images
    other = batch_of(tagger, document).token_ids.index_fill(0, torch.tensor([1]), 9)
    hidden = {"hidden_tokens": torch.tensor([1])}
    assert not torch.equal(last_word(), last_word(token_ids=other))
    assert torch.equal(last_word(**hidden), last_word(token_ids=other, **hidden))


def test_weights_in_torchs_format_load_too(build, tmp_path):
    expected = build("layoutlm")
    file = tmp_path / "layoutlm" / "model.safetensors"
    torch.save(load_file(file), file.with_name("pytorch_model.bin"))
    file.unlink()
    found = Tagger.from_pretrained(expected.config.backbone, TAGS, seed=0)
    torch.testing.assert_close(found.network.state_dict(), expected.network.state_dict())


def test_without_detectron2_layoutlmv2_is_refused_with_the_remedy(tmp_path, monkeypatch):
    write_tiny_encoder(tmp_path)
    transformers.LayoutLMv2Config().save_pretrained(tmp_path)
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"needs detectron2.*scripts/setup-detectron2"):
        Tagger.from_pretrained(BackboneSettings(encoder=str(tmp_path)), TAGS, seed=0)
