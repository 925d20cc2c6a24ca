"""The one interface of all backbones: a batch in, logits out."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoConfig, AutoModel

from doctta_platform.models.batch import Batch
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.heads import Bottleneck, MVLMHead, slot_logits

# Nearly every token is neither a start nor an end, and a new head may as well know it.
_ANSWER_PRIOR = -5.0


@dataclass
class Logits:
    tags: Tensor  # [places, choices]: a word's tags, or the slots of an answer's start or end
    vocabulary: Tensor  # [masked, vocabulary]
    features: Tensor  # [words, width]: what the classifier reads


@dataclass
class States:
    tokens: Tensor  # [tokens, encoder width]
    words: Tensor  # [words, width]
    table: Tensor  # [vocabulary, encoder width]


class Network(nn.Module):
    """A backbone builds any layers of its own, calls `add_heads`, and implements `read`."""

    def __init__(self, config: ModelConfig, **options: Any) -> None:
        super().__init__()
        self.config = config
        dropout = config.backbone.dropout
        rates: dict[str, Any] = {
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": dropout,
        }
        encoder_config = AutoConfig.for_model(**config.encoder_config | rates)
        self.encoder: Any = AutoModel.from_config(encoder_config, dtype=torch.float32, **options)
        for module in self.encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        self.width: int = encoder_config.hidden_size

    def add_heads(self, word_width: int) -> None:
        asks, bottleneck = self.config.task == "qa", self.config.backbone.bottleneck
        width = self.width if asks else word_width
        self.bottleneck = Bottleneck(width, bottleneck) if bottleneck else None
        self.head_layer = nn.Linear(width, width) if self.config.two_layer_head else None
        self.classifier = nn.Linear(bottleneck or width, 2 if asks else len(self.config.tags))
        if asks:
            nn.init.constant_(self.classifier.bias, _ANSWER_PRIOR)
        self.mvlm_head = MVLMHead(self.width, self.encoder.config.vocab_size)

    def read(self, batch: Batch) -> States:
        raise NotImplementedError

    @property
    def word_embeddings(self) -> nn.Embedding:
        table: nn.Embedding = self.encoder.get_input_embeddings()
        return table

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device

    def token_types(self, batch: Batch) -> Tensor:
        """Only some encoders tell a question's tokens from the page's."""
        return batch.token_types * (getattr(self.encoder.config, "type_vocab_size", 1) > 1)

    def forward(self, batch: Batch) -> Logits:
        states = self.read(batch)
        features, counted = states.words, batch.owned
        if batch.asks:
            features, counted = states.tokens, batch.places.counted[2 * batch.token_windows]
        if self.bottleneck:
            features = self.bottleneck(features, counted)
        if self.head_layer:
            features = self.head_layer(features).tanh()
        logits = self.classifier(features).float()
        if batch.asks:
            logits = slot_logits(logits, batch, self.config.backbone.window_tokens)
            features = features[batch.first_tokens]
        vocabulary = self.mvlm_head(states.tokens[batch.masked_tokens], states.table)
        return Logits(logits, vocabulary.float(), features.float())

    def label_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The task's loss, summed over places: for answers, binary cross-entropy on each slot."""
        if self.config.task != "qa":
            return cross_entropy(logits, labels, reduction="sum")
        chosen = torch.zeros_like(logits).scatter(1, labels[:, None], 1.0)
        return binary_cross_entropy_with_logits(logits, chosen, reduction="sum")
