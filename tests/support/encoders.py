"""Real encoder classes at a tiny size, with random weights."""

import string

import torch
from transformers import AutoConfig, AutoModel, BertTokenizer, RobertaTokenizer

from support.forms import ANSWERS, TITLES

_SIZES = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 6}


def write_tiny_encoder(folder, kind="bert"):
    tokenizer = _byte_tokenizer() if "roberta" in kind else _word_piece_tokenizer()
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=514, **_SIZES, **inner
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _word_piece_tokenizer():
    text = " ".join([*TITLES, *ANSWERS, *(one for some in ANSWERS.values() for one in some)])
    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *string.punctuation]
    tokens += [f"##{character}" for character in characters]
    tokens += sorted(set(text.lower().replace(":", "").split()) - set(tokens))
    return BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def _byte_tokenizer():
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *string.printable.strip()]
    return RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
