"""A whole model: its configuration, tokenizer and network, and the files that hold them."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from doctta_platform import legacy
from doctta_platform.errors import DamagedError
from doctta_platform.models.adapters import Adapter, adapter_tensors
from doctta_platform.models.backbones import build_network
from doctta_platform.models.config import (
    ADAPTER_FILE,
    WEIGHTS_FILE,
    ModelConfig,
    SpecialTokens,
    architecture_of,
)
from doctta_platform.models.hub import fetch_encoder, require_libraries
from doctta_platform.models.kinds import KINDS
from doctta_platform.models.network import Network
from doctta_platform.models.pretrained_heads import take_heads
from doctta_platform.models.processor import DocumentProcessor
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.tasks.registry import TASKS
from doctta_platform.tasks.task import Task
from doctta_platform.templates.vectors import WordVectors

TOKENIZER_FILE = "tokenizer.json"


@dataclass(frozen=True)
class Tagger:
    config: ModelConfig
    processor: DocumentProcessor
    network: Network

    @classmethod
    def from_pretrained(
        cls,
        backbone: BackboneSettings,
        tags: Sequence[str],
        seed: int,
        files: Path | None = None,
        task: Task = TASKS["entities"],
    ) -> "Tagger":
        """A pretrained encoder, with whatever layers the task adds to it untrained.

        `files` is a copy of the encoder's folder, for a machine that does not have that.
        """
        checkpoint = fetch_encoder(
            backbone.model_copy(update={"encoder": str(files)}) if files else backbone
        )
        require_libraries(checkpoint.model_type)
        torch.manual_seed(seed)
        with _quietly():
            pretrained = AutoModel.from_pretrained(checkpoint.folder)
        tokenizer, special_tokens = load_tokenizer(checkpoint.folder)
        config = ModelConfig(
            architecture=architecture_of(backbone, KINDS[pretrained.config.model_type]),
            task=task,
            tags=tuple(tags),
            backbone=backbone,
            special_tokens=special_tokens,
            encoder_config=encoder_config_of(pretrained),
        )
        torch.manual_seed(seed)
        network = build_network(config)
        copy_weights(pretrained, network.encoder)
        knows = take_heads(network, checkpoint.weights)
        config = config.model_copy(update={"knows_masked_words": knows})
        return cls(config, DocumentProcessor(config, tokenizer), network.eval())

    @classmethod
    def load(cls, folder: Path, with_adapter: bool = True) -> "Tagger":
        """Needs nothing but the folder: no hub, and no unpickling."""
        config = ModelConfig.load(folder)
        network = build_network(config)
        network.load_state_dict(legacy.with_current_names(load_file(folder / WEIGHTS_FILE)))
        if with_adapter and (folder / ADAPTER_FILE).exists():
            Adapter.load(folder / ADAPTER_FILE, network.device).merge_into(network)
        tokenizer = read_tokenizer(folder)
        return cls(config, DocumentProcessor(config, tokenizer), network.eval())

    def save(self, folder: Path) -> None:
        self.config.save(folder)
        (folder / TOKENIZER_FILE).write_text(self.processor.tokenizer.to_str(), encoding="utf-8")
        save_tensors(self.network.state_dict(), folder / WEIGHTS_FILE)

    def save_adapter(self, folder: Path) -> None:
        """To be loaded with the source model's files beneath it."""
        self.config.save(folder)
        save_tensors(adapter_tensors(self.network), folder / ADAPTER_FILE)

    def configured(self, **changes: Any) -> "Tagger":
        """For what the network does not read, such as `fields`."""
        return self.under(self.config.model_copy(update=changes))

    def under(self, config: ModelConfig) -> "Tagger":
        return Tagger(config, DocumentProcessor(config, self.processor.tokenizer), self.network)

    def reading_like(self, config: ModelConfig) -> "Tagger":
        """One that cuts words and joins lines as `config` says."""
        return self.configured(word_cuts=config.word_cuts, block_labels=config.block_labels)

    def word_vectors(self) -> WordVectors:
        table = self.network.word_embeddings.weight.detach().float().cpu().numpy()
        return WordVectors(table, self.processor.tokenizer)

    def to_train_on(self, tags: Sequence[str], seed: int) -> "Tagger":
        """With a head for these tags, which keeps what it knows of each that it had."""
        changes = {"tags": tuple(tags), "imported_labels": (), "decoder": {}}
        config = self.config.model_copy(update=changes)
        torch.manual_seed(seed)
        network = build_network(config)
        weights = self.network.state_dict()
        rows = {
            new: old for new, old in enumerate(map(self.config.number_of, tags)) if old is not None
        }
        for name in ("classifier.weight", "classifier.bias") if tags else ():
            merged = network.state_dict()[name].clone()
            merged[list(rows)] = weights[name][list(rows.values())]
            weights[name] = merged
        network.load_state_dict(weights)
        return Tagger(config, DocumentProcessor(config, self.processor.tokenizer), network.eval())

    def copy_to(self, device: torch.device) -> "Tagger":
        """A copy that can be trained without changing this one."""
        return replace(self, network=copy.deepcopy(self.network).to(device))


def save_tensors(
    tensors: dict[str, torch.Tensor], file: Path, metadata: dict[str, str] | None = None
) -> None:
    """A full disk is an OSError, as for any other file."""
    try:
        save_file(tensors, file, metadata)
    except SafetensorError as error:
        raise OSError(f"cannot write {file}: {error}") from None


def read_tokenizer(folder: Path) -> Tokenizer:
    with _reading_a_tokenizer(folder / TOKENIZER_FILE):
        return Tokenizer.from_file(str(folder / TOKENIZER_FILE))


@contextmanager
def _reading_a_tokenizer(place: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library has no type of its own.
        raise DamagedError(f"{place}: the tokenizer cannot be loaded: {error}") from None


def load_tokenizer(folder: Path) -> tuple[Tokenizer, SpecialTokens]:
    with _reading_a_tokenizer(folder):
        words = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    tokenizer = Tokenizer.from_str(words.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer, SpecialTokens(
        start=words.cls_token_id,
        end=words.sep_token_id,
        mask=words.mask_token_id,
        unknown=words.unk_token_id,
    )


def encoder_config_of(pretrained: Any) -> dict[str, Any]:
    config: dict[str, Any] = pretrained.config.to_diff_dict()
    config.pop("_name_or_path", None)
    return config


def copy_weights(source: nn.Module, destination: nn.Module) -> None:
    """No head reads a pooler, and only one of the two may have one."""
    theirs, ours = source.state_dict(), destination.state_dict()
    shared = [name for name in ours if name in theirs or not name.startswith("pooler.")]
    destination.load_state_dict(ours | {name: theirs[name] for name in shared})


@contextmanager
def _quietly() -> Iterator[None]:
    """This may be the user's own process, where transformers would list each unused weight."""
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
