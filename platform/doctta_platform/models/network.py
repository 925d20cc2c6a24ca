"""The one interface of all backbones: a batch in, logits out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from doctta_platform.models.config import ModelConfig
from doctta_platform.models.layers import Bottleneck, MVLMHead
from doctta_platform.windows.batch import Batch

if TYPE_CHECKING:
    from doctta_platform.models.onnx_layers import OnnxLayers


@dataclass
class Logits:
    tags: Tensor  # [positions, choices]: a word's tags, or the slots of an answer's start or end
    vocabulary: Tensor  # [masked, vocabulary]
    features: Tensor  # [words, width]: what the classifier reads


@dataclass
class States:
    tokens: Tensor  # [tokens, encoder width]
    words: Tensor  # [words, width]
    table: Tensor  # [vocabulary, encoder width]


class Network(nn.Module):
    """A backbone builds any layers of its own, calls `add_heads`, and implements `read`."""

    pads: ClassVar[bool] = False
    """It makes all windows of a batch as long as the longest."""
    onnx_layers: "OnnxLayers | None" = None
    """In place of the encoder's own, to predict on one window at a time."""

    def __init__(self, config: ModelConfig, **options: Any) -> None:
        super().__init__()
        self.config, self.head = config, config.task.head()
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
        bottleneck = self.config.backbone.bottleneck
        width = self.width if self.head.reads_tokens else word_width
        self.bottleneck = Bottleneck(width, bottleneck) if bottleneck else None
        self.head_layer = nn.Linear(width, width) if self.config.two_layer_head else None
        self.classifier = self.head.classifier(bottleneck or width, self.config.tags)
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
        features = states.tokens if self.head.reads_tokens else states.words
        if self.bottleneck:
            features = self.bottleneck(features, self.head.counted_rows(batch))
        if self.head_layer:
            features = self.head_layer(features).tanh()
        scores = self.classifier(features).float()
        logits = self.head.logits(scores, batch, self.config.backbone.window_tokens)
        if self.head.reads_tokens:
            features = features[batch.first_tokens]
        if self.onnx_layers:
            return Logits(logits, logits[:0], features)
        vocabulary = self.mvlm_head(states.tokens[batch.masked_tokens], states.table)
        return Logits(logits, vocabulary.float(), features.float())
