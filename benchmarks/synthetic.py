"""A model with random weights and pages of random words, for benchmarks that need no download."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from doctta_platform.documents.document import Document, LabelledDocument, Page
from doctta_platform.documents.tags import tag_set

_COLUMNS = 8


def random_pages(count: int, vocabulary: int = 500) -> Iterator[LabelledDocument]:
    """Each has 40 to 200 words of one token, like a FUNSD form."""
    random = np.random.default_rng(0)
    for number in range(count):
        length = int(random.integers(40, 200))
        row, column = np.divmod(np.arange(length), _COLUMNS)
        left, top = 120 * column + random.uniform(0, 30, length), 38.0 * row
        boxes = np.stack([left, top, left + random.uniform(30, 90, length), top + 14], axis=1)
        words = tuple(f"w{word}" for word in random.integers(vocabulary, size=length))
        corners = tuple(map(tuple, boxes.tolist()))
        page = Document(f"{number:07d}", words, corners, (0,) * length, (Page(760, 1000),))
        yield LabelledDocument(page, ("O",) * length)


def write_random_model(folder: Path, width: int, layers: int, vocabulary: int = 500) -> Path:
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    from doctta_platform.models.tagger import Tagger
    from doctta_platform.specs.settings import BackboneSettings

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{n}" for n in range(vocabulary))]
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=max(width // 32, 1),
    )
    with tempfile.TemporaryDirectory() as encoder:
        torch.manual_seed(0)
        BertModel(config).save_pretrained(encoder)
        BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(encoder)
        tags = tag_set(["answer", "header", "question"])
        folder.mkdir()
        tagger = Tagger.from_pretrained(BackboneSettings(encoder=encoder), tags, seed=0)
        # Or DocTTA would leave out its masked-word loss, which is to be checked and timed too.
        tagger = tagger.configured(knows_masked_words=True)
        # It starts at zero, which would keep the layout out of the encoder.
        torch.nn.init.normal_(tagger.network.layout_to_tokens.weight, std=0.01)
        tagger.save(folder)
    return folder
