"""A whole model: its configuration, tokenizer and network, and the files that hold them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from doctta_platform.models.config import ModelConfig, SpecialTokens
from doctta_platform.models.encoding import DocumentEncoder
from doctta_platform.models.graft import LayoutGraft
from doctta_platform.models.hub import fetch_encoder
from doctta_platform.specs.settings import BackboneSettings

CONFIG_FILE = "model.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Tagger:
    config: ModelConfig
    encoder: DocumentEncoder
    network: LayoutGraft

    @classmethod
    def from_pretrained(
        cls, backbone: BackboneSettings, tags: Sequence[str], seed: int, start_in: Path = Path()
    ) -> "Tagger":
        """Graft untrained layout layers and heads onto a pretrained encoder."""
        folder = fetch_encoder(backbone, start_in)
        pretrained = AutoModel.from_pretrained(folder, use_safetensors=True)
        words = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
        tokenizer = Tokenizer.from_str(words.backend_tokenizer.to_str())
        tokenizer.no_truncation()
        tokenizer.no_padding()
        encoder_config = pretrained.config.to_diff_dict()
        encoder_config.pop("_name_or_path", None)
        config = ModelConfig(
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
        network = LayoutGraft(config)
        pretrained.pooler = None
        network.encoder.load_state_dict(pretrained.state_dict())
        return cls(config, DocumentEncoder(config, tokenizer), network.eval())

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        """Needs nothing but the folder: no hub, and no unpickling."""
        config = ModelConfig.model_validate_json((folder / CONFIG_FILE).read_bytes())
        network = LayoutGraft(config)
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        return cls(config, DocumentEncoder(config, tokenizer), network.eval())

    def save(self, folder: Path) -> None:
        (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=2), encoding="utf-8")
        self.encoder.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
        save_file(self.network.state_dict(), folder / WEIGHTS_FILE)

    def copy_to(self, device: torch.device) -> "Tagger":
        """A copy that can be trained without changing this one."""
        return replace(self, network=copy.deepcopy(self.network).to(device))
