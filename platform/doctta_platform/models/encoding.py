"""From a Document to the windows that the network reads."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import (
    OUTSIDE,
    Entity,
    entities_in_order,
    entities_of,
    tags_in_order,
)
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.layout import Indices, Layout, describe_layout, in_line_heights
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.windows import cut_into_windows

MAX_TOKENS_A_WORD = 32


@dataclass(frozen=True)
class Window:
    token_ids: Indices  # [tokens], between the start and end tokens
    token_counts: Indices  # [words]
    words: Indices  # [words], indices into the document
    owned: NDArray[np.bool_]  # [words]: this window answers for the word
    layout: Layout
    tag_ids: Indices | None = None  # [words], for labelled documents


@dataclass(frozen=True)
class EncodedDocument:
    id: str
    windows: tuple[Window, ...]
    """Empty for a blank document."""
    true_entities: tuple[Entity, ...] = ()

    def order(self) -> list[int]:
        """The indices of the words that are read, in the order of reading."""
        return [word for window in self.windows for word in window.words[window.owned].tolist()]


class DocumentEncoder:
    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        self._config = config
        self.tokenizer = tokenizer
        self._capacity = config.backbone.window_tokens - 2
        # A page that spells out "[SEP]" or "[MASK]" means the text, not the control token.
        tokenizer.encode_special_tokens = True

    @cached_property
    def key(self) -> str:
        """Encoders with the same key make the same windows."""
        settings = self._config.model_dump_json(exclude={"encoder_config"})
        return hashlib.sha256((settings + self.tokenizer.to_str()).encode()).hexdigest()

    def encode(self, document: Document, rule: WordOrder | None = None) -> EncodedDocument:
        order = reading_order(document, rule or self._config.backbone.word_order)
        boxes = document.boxes_in_page_units()
        windows: list[Window] = []
        for _, on_page in groupby(order, key=document.word_pages.__getitem__):
            words = np.array(list(on_page))
            windows += self._encode_page([document.words[i] for i in words], boxes[words], words)
        return EncodedDocument(document.id, tuple(windows))

    def encode_labelled(
        self, labelled: LabelledDocument, rule: WordOrder | None = None
    ) -> EncodedDocument:
        encoded = self.encode(labelled.document, rule)
        order = encoded.order()
        tag_ids = np.zeros(len(labelled.tags), dtype=np.intp)
        tags = tags_in_order(entities_of(labelled.tags), order)
        # A label that the model lacks cannot be taught, but still counts against it in scoring.
        known = self._config.tags
        tag_ids[order] = [known.index(tag if tag in known else OUTSIDE) for tag in tags]
        windows = (replace(window, tag_ids=tag_ids[window.words]) for window in encoded.windows)
        return EncodedDocument(encoded.id, tuple(windows), tuple(entities_in_order(tags, order)))

    def _encode_page(
        self, texts: list[str], boxes: NDArray[np.float64], words: Indices
    ) -> list[Window]:
        special, overlap = self._config.special_tokens, self._config.backbone.window_overlap
        pieces = self._tokenise(texts)
        counts = [len(tokens) for tokens in pieces]
        scaled = in_line_heights(boxes)
        written_area = scaled[:, 2:].max(axis=0)
        windows = []
        for cut in cut_into_windows(counts, self._capacity, overlap):
            inside = slice(cut.words.start, cut.words.stop)
            tokens = [token for word in pieces[inside] for token in word]
            windows.append(
                Window(
                    token_ids=np.array([special.start, *tokens, special.end]),
                    token_counts=np.array(counts[inside]),
                    words=words[inside],
                    owned=np.array([word in cut.owned for word in cut.words]),
                    layout=describe_layout(texts[inside], scaled[inside], written_area),
                )
            )
        return windows

    def _tokenise(self, texts: list[str]) -> list[list[int]]:
        """At least one token for each word, and never so many that it fills a window."""
        encoding = self.tokenizer.encode(texts, is_pretokenized=True, add_special_tokens=False)
        pieces: list[list[int]] = [[] for _ in texts]
        for token, word in zip(encoding.ids, encoding.word_ids, strict=True):
            pieces[cast(int, word)].append(token)
        most = min(MAX_TOKENS_A_WORD, self._capacity)
        return [tokens[:most] or [self._config.special_tokens.unknown] for tokens in pieces]
