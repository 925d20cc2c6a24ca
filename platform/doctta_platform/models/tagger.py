"""A whole model: its configuration, tokenizer and network, and the files that hold them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from doctta_platform.models.backbones import build_network
from doctta_platform.models.config import CONFIG_FILE, ModelConfig, SpecialTokens, architecture_of
from doctta_platform.models.encoding import DocumentEncoder
from doctta_platform.models.hub import fetch_encoder
from doctta_platform.models.kinds import KINDS
from doctta_platform.models.network import Network
from doctta_platform.models.pretrained_heads import take_heads
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.specs.tasks import Task

TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
_RENAMED_SINCE_FORMAT_1 = {
    "tag_head.classify.2.weight": "classifier.weight",
    "tag_head.classify.2.bias": "classifier.bias",
}


@dataclass(frozen=True)
class Tagger:
    config: ModelConfig
    encoder: DocumentEncoder
    network: Network

    @classmethod
    def from_pretrained(
        cls,
        backbone: BackboneSettings,
        tags: Sequence[str],
        seed: int,
        start_in: Path = Path(),
        task: Task = "entities",
    ) -> "Tagger":
        """A pretrained encoder, with whatever layers the task adds to it untrained."""
        checkpoint = fetch_encoder(backbone, start_in)
        torch.manual_seed(seed)
        pretrained = AutoModel.from_pretrained(checkpoint.folder)
        words = AutoTokenizer.from_pretrained(checkpoint.folder, add_prefix_space=True)
        tokenizer = Tokenizer.from_str(words.backend_tokenizer.to_str())
        tokenizer.no_truncation()
        tokenizer.no_padding()
        encoder_config = pretrained.config.to_diff_dict()
        encoder_config.pop("_name_or_path", None)
        config = ModelConfig(
            architecture=architecture_of(backbone, KINDS[pretrained.config.model_type]),
            task=task,
            tags=tuple(tags),
            backbone=backbone,
            special_tokens=SpecialTokens(
                start=words.cls_token_id,
                end=words.sep_token_id,
                mask=words.mask_token_id,
                unknown=words.unk_token_id,
            ),
            encoder_config=encoder_config,
        )
        torch.manual_seed(seed)
        network = build_network(config)
        weights = pretrained.state_dict()
        network.encoder.load_state_dict(
            {name: weights[name] for name in network.encoder.state_dict()}
        )
        take_heads(network, checkpoint.weights)
        return cls(config, DocumentEncoder(config, tokenizer), network.eval())

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        """Needs nothing but the folder: no hub, and no unpickling."""
        config = ModelConfig.load(folder)
        network = build_network(config)
        stored = load_file(folder / WEIGHTS_FILE).items()
        network.load_state_dict({_RENAMED_SINCE_FORMAT_1.get(k, k): value for k, value in stored})
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        return cls(config, DocumentEncoder(config, tokenizer), network.eval())

    def save(self, folder: Path) -> None:
        (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=2), encoding="utf-8")
        self.encoder.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
        save_file(self.network.state_dict(), folder / WEIGHTS_FILE)

    def copy_to(self, device: torch.device) -> "Tagger":
        """A copy that can be trained without changing this one."""
        return replace(self, network=copy.deepcopy(self.network).to(device))
