"""Models in and out of transformers' own layout, with its task heads."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import nn
from transformers import (
    AutoConfig,
    PreTrainedTokenizerFast,
)

from doctta_platform.documents.tags import OUTSIDE, as_bio
from doctta_platform.errors import UserError
from doctta_platform.models.backbones import build_network
from doctta_platform.models.config import STOCK, ModelConfig
from doctta_platform.models.hub import Checkpoint
from doctta_platform.models.kinds import KINDS
from doctta_platform.models.network import Network
from doctta_platform.models.pretrained_heads import take_heads
from doctta_platform.models.processor import DocumentProcessor
from doctta_platform.models.tagger import (
    Tagger,
    copy_weights,
    encoder_config_of,
    load_tokenizer,
    read_tokenizer,
)
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.tasks.question_answering import QuestionAnswering
from doctta_platform.tasks.tagging import Tagging
from doctta_platform.tasks.task import Task

_THEIR_CONFIG_FILE = "config.json"
# Apart from the other weights, since transformers would complain of it.
_MVLM_FILE = "mvlm_head.safetensors"
_LONGEST_WINDOW = 512


def import_checkpoint(checkpoint: Checkpoint, name: str) -> Tagger:
    """A token-classification or question-answering checkpoint. No code of its own is run."""
    torch.manual_seed(0)
    try:
        described = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        asks = any("QuestionAnswering" in one for one in described.architectures or ())
        task = QuestionAnswering() if asks else Tagging()
        theirs, loading = _auto_class(task).from_pretrained(
            checkpoint.folder, output_loading_info=True, dtype=torch.float32
        )
        tokenizer, special_tokens = load_tokenizer(checkpoint.folder)
    except Exception as error:  # transformers raises whatever a damaged file leads it to.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise UserError(f"{name}: transformers cannot load it: {reason}") from None
    lacks = [key for key in loading["missing_keys"] if "pooler" not in key]
    if lacks or any("SequenceClassification" in one for one in described.architectures or ()):
        raise UserError(
            f"{name} has no head for token classification or question answering; to train on it,"
            f" use train DATASET --set backbone.encoder={name}"
        )
    labels = () if asks else tuple(str(label) for _, label in sorted(described.id2label.items()))
    like_roberta = KINDS[described.model_type].like_roberta
    window = min(described.max_position_embeddings - 2 * like_roberta, _LONGEST_WINDOW)
    config = ModelConfig(
        architecture=STOCK,
        task=task,
        tags=_tags_of(labels),
        backbone=BackboneSettings(
            encoder=name, graft=False, window_tokens=window, window_overlap=window // 8
        ),
        special_tokens=special_tokens,
        encoder_config=encoder_config_of(theirs),
        imported_labels=labels,
        two_layer_head=_head_of(theirs)[0] is not None,
    )
    network = build_network(config)
    config = config.model_copy(
        update={"knows_masked_words": take_heads(network, checkpoint.weights)}
    )
    for their_part, our_part in _same_parts(theirs, network):
        copy_weights(their_part, our_part)
    return Tagger(config, DocumentProcessor(config, tokenizer), network.eval())


def write_export(tagger: Tagger, folder: Path) -> bool:
    """Says whether plain transformers can load it too."""
    theirs = _as_theirs(tagger.config)
    if theirs is None:
        tagger.save(folder)
        return False
    for their_part, our_part in _same_parts(theirs, tagger.network):
        copy_weights(our_part, their_part)
    theirs.save_pretrained(folder)
    _their_tokenizer(tagger, theirs.config).save_pretrained(folder)
    tagger.config.save(folder)
    save_file(tagger.network.mvlm_head.state_dict(), folder / _MVLM_FILE)
    return True


def load_export(folder: Path) -> Tagger:
    """Also reads a version's folder in the store."""
    if not (folder / _THEIR_CONFIG_FILE).exists():
        return Tagger.load(folder)
    config = ModelConfig.load(folder)
    network = build_network(config)
    theirs = _auto_class(config.task).from_pretrained(folder, dtype=torch.float32)
    for their_part, our_part in _same_parts(theirs, network):
        copy_weights(their_part, our_part)
    network.mvlm_head.load_state_dict(load_file(folder / _MVLM_FILE))
    tokenizer = read_tokenizer(folder)
    return Tagger(config, DocumentProcessor(config, tokenizer), network.eval())


def _tags_of(labels: tuple[str, ...]) -> tuple[str, ...]:
    """A checkpoint whose classes have no names is taken to have its outside first."""
    return tuple(OUTSIDE if label == "LABEL_0" else as_bio(label) for label in labels)


def _auto_class(task: Task) -> Any:
    return getattr(transformers, task.transformers_class)


def _head_of(theirs: Any) -> tuple[nn.Module | None, nn.Module]:
    """Any first layer, and the last."""
    head = getattr(theirs, "qa_outputs", None) or theirs.classifier
    return (None, head) if isinstance(head, nn.Linear) else (head.dense, head.out_proj)


def _same_parts(theirs: Any, ours: Network) -> list[tuple[nn.Module, nn.Module]]:
    first, last = _head_of(theirs)
    parts = [(theirs.base_model, ours.encoder), (last, ours.classifier)]
    return [*parts, (first, ours.head_layer)] if first and ours.head_layer else parts


def _as_theirs(config: ModelConfig) -> Any:
    """With random weights. None if transformers has no class of this shape."""
    if config.architecture != STOCK or config.backbone.bottleneck:
        return None
    settings = {key: value for key, value in config.encoder_config.items() if "label" not in key}
    if labels := config.imported_labels or config.tags:
        numbers = {label: number for number, label in enumerate(labels)}
        settings |= {"id2label": dict(enumerate(labels)), "label2id": numbers}
    theirs = _auto_class(config.task).from_config(
        AutoConfig.for_model(**settings), dtype=torch.float32
    )
    return theirs if (_head_of(theirs)[0] is not None) == config.two_layer_head else None


def _their_tokenizer(tagger: Tagger, described: Any) -> Any:
    tokenizer, special = tagger.processor.tokenizer, tagger.config.special_tokens
    has_types = getattr(described, "type_vocab_size", 1) > 1
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(tokenizer.to_str()),
        cls_token=tokenizer.id_to_token(special.start),
        sep_token=tokenizer.id_to_token(special.end),
        mask_token=tokenizer.id_to_token(special.mask),
        unk_token=tokenizer.id_to_token(special.unknown),
        pad_token=tokenizer.id_to_token(described.pad_token_id or 0),
        add_prefix_space=True,
        model_max_length=tagger.config.backbone.window_tokens,
        model_input_names=["input_ids", *["token_type_ids"] * has_types, "attention_mask"],
    )
