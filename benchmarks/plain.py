"""The baseline: the same network and losses as a user would write them, on padded batches.

Stock transformers attention, float32, default AdamW, pages tokenised each time they are drawn, and
vocabulary logits at every position. Only the layout features and the added layers are shared.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel

from doctta_platform.models.attention import layout_bias, token_geometry
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.settings import LoopSettings, SourceSettings
from doctta_platform.windows.batch import Batch, pack
from doctta_platform.windows.window import Window

IGNORED = -100


@dataclass
class Padded:
    words: Batch
    token_ids: Tensor  # [windows, length]
    token_words: Tensor  # [windows, length], -1 where there is no word
    real: Tensor  # [windows, length]
    geometry: Tensor  # [windows, length, 7]


def collate(windows: list[Window], pad_to: int | None) -> Padded:
    """Pads to `pad_to` tokens, or to the longest window."""
    words = pack(windows, torch.device("cpu"))

    def padded(values: Tensor, filler: int) -> Tensor:
        rows = list(values.split(list(words.window_lengths)))
        ruler = values.new_zeros((pad_to or 0, *values.shape[1:]))
        return pad_sequence([*rows, ruler], batch_first=True, padding_value=filler)[:-1]

    real = padded(torch.ones_like(words.token_ids), 0).bool()
    token_ids, token_words = padded(words.token_ids, 0), padded(words.token_words, -1)
    return Padded(words, token_ids, token_words, real, padded(token_geometry(words), 0))


class PlainModel(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tagger = Tagger.load(folder)
        self.graft = self.tagger.network
        stock = AutoModel.from_config(AutoConfig.for_model(**self.tagger.config.encoder_config))
        stock.pooler = None
        stock.load_state_dict(self.graft.encoder.state_dict())
        for module in stock.modules():
            if isinstance(module, nn.Dropout):
                module.p = self.tagger.config.backbone.dropout
        self.packed_encoder = [self.graft.encoder]
        self.graft.encoder = stock

    def forward(self, batch: Padded, token_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The words' tag logits, and every position's final state."""
        graft, words = self.graft, batch.words
        layout = graft.layout(words.layout.measures, words.layout.flags)
        is_text = (batch.token_words >= 0)[..., None]
        token_layout = graft.layout_to_tokens(layout)[batch.token_words] * is_text
        states = graft.encoder(
            inputs_embeds=graft.word_embeddings(token_ids) + token_layout,
            attention_mask=layout_bias(batch.geometry, graft.heads),
        ).last_hidden_state
        first = states[batch.real][words.first_tokens]
        features = graft.tag_head(first, layout, words.layout.phrases, words.layout.neighbours)
        return graft.classifier(features), states

    def mvlm_loss(self, states: Tensor, targets: Tensor) -> Tensor:
        head = self.graft.mvlm_head
        logits = linear(head.transform(states), self.graft.word_embeddings.weight, head.bias)
        return cross_entropy(logits.flatten(0, 1), targets.flatten()).nan_to_num()

    def as_tagger(self) -> Tagger:
        """Hands the weights back, so that both sides are scored by the same code."""
        self.packed_encoder[0].load_state_dict(self.graft.encoder.state_dict())
        self.graft.encoder = self.packed_encoder[0]
        return self.tagger


def mask(model: PlainModel, batch: Padded, share: float) -> tuple[Tensor, Tensor]:
    """The corrupted token ids, and which positions were picked."""
    ids = batch.token_ids
    picked = (torch.rand(ids.shape) < share) & (batch.token_words >= 0)
    random_ids = torch.randint_like(ids, model.graft.word_embeddings.num_embeddings)
    mask_id = model.tagger.config.special_tokens.mask
    replacements = torch.where(torch.rand(ids.shape) < 0.8, mask_id, random_ids)
    return torch.where(picked, replacements, ids), picked


def doctta_loss(
    model: PlainModel, batch: Padded, corrupted: Tensor, picked: Tensor, settings: DocTTASettings
) -> Tensor:
    with torch.no_grad():
        clean = model.eval()(batch, batch.token_ids)[0].softmax(-1)
    if settings.hide_masked:
        batch.geometry[picked, -1] = 0
    tags, states = model.train()(batch, corrupted)

    unmasked = ~picked[batch.real][batch.words.first_tokens] & batch.words.owned
    kept = unmasked & (torch.special.entr(clean).sum(-1) <= settings.entropy_threshold)
    mvlm = model.mvlm_loss(states, batch.token_ids.masked_fill(~picked, IGNORED))
    pseudo_label = cross_entropy(tags[kept], clean.argmax(-1)[kept]).nan_to_num()
    mean = tags[unmasked].softmax(-1).mean(0)
    diversity = (mean * mean.log()).sum()
    return settings.mvlm_weight * mvlm + pseudo_label + settings.diversity_weight * diversity


def make_optimiser(model: PlainModel, settings: LoopSettings) -> torch.optim.AdamW:
    model.graft.word_embeddings.requires_grad_(settings.train_word_embeddings)
    return torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )


def train_step(
    model: PlainModel,
    optimiser: torch.optim.AdamW,
    windows: list[Window],
    settings: DocTTASettings | SourceSettings,
    pad_to: int | None = None,
) -> None:
    batch = collate(windows, pad_to)
    corrupted, picked = mask(model, batch, settings.mask_share)
    if isinstance(settings, DocTTASettings):
        loss = doctta_loss(model, batch, corrupted, picked, settings)
    else:
        tags, states = model.train()(batch, corrupted)
        true_tags = torch.cat([torch.as_tensor(window.tag_ids) for window in windows])
        mvlm = model.mvlm_loss(states, batch.token_ids.masked_fill(~picked, IGNORED))
        loss = cross_entropy(tags, true_tags) + settings.mvlm_weight * mvlm
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
