"""Real encoder classes at a tiny size, with random weights."""

import string

import torch
import transformers
from transformers import AutoConfig, AutoModel

from support.forms import ANSWERS, TITLES

_SIZES = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 6}
_BOX_SIZES = {"coordinate_size": 4, "shape_size": 4}
_SMALL_RESNET = {
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.NUM_GROUPS": 1,
    "MODEL.RESNETS.RES2_OUT_CHANNELS": 64,
    "MODEL.FPN.OUT_CHANNELS": 16,
}
# LiLT is published with LayoutLMv3's tokenizer.
_TOKENIZERS = {
    "roberta": "Roberta",
    "xlm-roberta": "Roberta",
    "layoutlmv2": "LayoutLMv2",
    "layoutlmv3": "LayoutLMv3",
    "lilt": "LayoutLMv3",
}


def write_tiny_encoder(folder, kind="bert", model_class=AutoModel, **sizes):
    tokenizer = _tokenizer(_TOKENIZERS.get(kind, "Bert"))
    sizes = _SIZES | {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48} | sizes
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=514, **sizes | _special(kind)
    )
    torch.manual_seed(0)
    model_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _special(kind):
    if kind == "layoutlmv2":
        detector = transformers.LayoutLMv2Config.get_default_detectron2_config() | _SMALL_RESNET
        return _BOX_SIZES | {
            "detectron2_config_args": detector,
            "image_feature_pool_shape": [7, 7, 16],
        }
    like_roberta = {"type_vocab_size": 1, "pad_token_id": 1}
    return {
        "layoutlmv3": _BOX_SIZES | like_roberta,
        "lilt": like_roberta,
        "roberta": like_roberta,
    }.get(kind, {})


def _tokenizer(name):
    kind = getattr(transformers, f"{name}Tokenizer")
    if name in ("Roberta", "LayoutLMv3"):
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *string.printable.strip()]
        return kind(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    text = " ".join([*TITLES, *ANSWERS, *(one for some in ANSWERS.values() for one in some)])
    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *string.punctuation]
    tokens += [f"##{character}" for character in characters]
    tokens += sorted(set(text.lower().replace(":", "").split()) - set(tokens))
    return kind(vocab={token: index for index, token in enumerate(tokens)})
