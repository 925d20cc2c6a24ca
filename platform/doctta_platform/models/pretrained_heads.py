"""Heads that a published checkpoint brings along: for masked words, and for answers."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from doctta_platform.models.network import Network

# BERT's, DistilBERT's and RoBERTa's names for our weights.
_OUR_PREFIXES = {
    "cls.predictions.transform.dense.": "mvlm_head.transform.0.",
    "cls.predictions.transform.LayerNorm.": "mvlm_head.transform.2.",
    "cls.predictions.": "mvlm_head.",
    "vocab_transform.": "mvlm_head.transform.0.",
    "vocab_layer_norm.": "mvlm_head.transform.2.",
    "vocab_projector.": "mvlm_head.",
    "lm_head.dense.": "mvlm_head.transform.0.",
    "lm_head.layer_norm.": "mvlm_head.transform.2.",
    "lm_head.": "mvlm_head.",
    "qa_outputs.": "classifier.",
}
_OUR_ENDINGS = {"gamma": "weight", "beta": "bias"}


def take_heads(network: Network, weights: Path) -> bool:
    """Says whether the MVLM head was among them. What the checkpoint lacks stays random."""
    theirs = (
        load_file(weights)
        if weights.suffix == ".safetensors"
        else torch.load(weights, map_location="cpu", weights_only=True)
    )
    ours, taken = network.state_dict(), {}
    answers_fit = network.config.task.takes_questions and not network.bottleneck
    for their_name, value in theirs.items():
        start, _, ending = their_name.rpartition(".")
        name = _OUR_PREFIXES.get(f"{start}.", "") + _OUR_ENDINGS.get(ending, ending)
        if name in ours and (answers_fit or name.startswith("mvlm_head.")):
            taken[name] = value
    network.load_state_dict(taken, strict=False)
    return any(name.startswith("mvlm_head.") for name in taken)
