"""From a Document to the windows that the network reads."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np
from tokenizers import Tokenizer

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.units import unit_numbers
from doctta_platform.documents.word_parts import WordParts
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.passage import Passage
from doctta_platform.specs.settings import WordOrder
from doctta_platform.windows.cutting import cut_into_windows
from doctta_platform.windows.layout import Indices
from doctta_platform.windows.window import EncodedDocument, Window

MAX_TOKENS_A_WORD = 32
MAX_QUESTION_TOKENS = 64


class DocumentProcessor:
    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        self._config = config
        self.tokenizer = tokenizer
        self._asks = config.task.takes_questions
        # A page that spells out "[SEP]" or "[MASK]" means the text, not the control token.
        tokenizer.encode_special_tokens = True

    @cached_property
    def key(self) -> str:
        """Processors with the same key make the same windows."""
        settings = self._config.model_dump_json(
            exclude={"tag_shares", "calibration", "decoder", "profiles", "familiar"}
        )
        return hashlib.sha256((settings + self.tokenizer.to_str()).encode()).hexdigest()

    def encode(self, document: Document, rule: WordOrder | None = None) -> EncodedDocument:
        cuts, blocks = self._config.word_cuts, self._config.block_labels if document.pages else ()
        # Decoding a field reads the words.
        if not (cuts or blocks or self._config.value_fields):
            return self._encode_words(document, rule)
        parts = WordParts.of(document, cuts)
        encoded = self._encode_words(parts.document, rule)
        without_images = replace(parts, document=replace(parts.document, images=()))
        return replace(encoded, parts=without_images, block_labels=blocks)

    def _encode_words(self, document: Document, rule: WordOrder | None) -> EncodedDocument:
        passages = list(self._passages(document, rule))
        pieces = [self._tokenise(passage.texts) for passage in passages]
        start = [self._config.special_tokens.start]
        windows: list[Window] = []
        for example, number, question in self._config.task.examples(document, len(passages)):
            opening = start + (self._question_tokens(question.text) if question else [])
            windows += self._windows(passages[number], pieces[number], opening, example)
        return EncodedDocument(document.id, tuple(windows), tuple(q.id for q in document.questions))

    def encode_labelled(
        self, labelled: LabelledDocument, rule: WordOrder | None = None
    ) -> EncodedDocument:
        """For training. What has nothing to teach is left out."""
        encoded = self.encode(labelled.document, rule)
        if encoded.parts and (self._config.word_cuts or encoded.block_labels):
            labelled = encoded.parts.labelled_as(labelled)
        order = reading_order(labelled.document, rule or self._config.backbone.word_order)
        config = self._config
        taught = config.task.with_targets(encoded.windows, labelled, order, config.number_of)
        return replace(encoded, windows=tuple(taught))

    def reworded(self, window: Window, texts: list[str]) -> Window:
        """With other spellings of its words. Those that would no longer fit keep their own."""
        opening = window.tokens_before_words
        own = np.split(window.token_ids[opening:-1], window.token_counts.cumsum()[:-1])
        room, pieces = self._config.backbone.window_tokens - len(window.token_ids), []
        for old, new in zip(own, self._tokenise(texts), strict=True):
            pieces.append(np.array(new) if len(new) - len(old) <= room else old)
            room -= len(pieces[-1]) - len(old)
        return replace(
            window,
            token_ids=np.concatenate([window.token_ids[:opening], *pieces, window.token_ids[-1:]]),
            token_counts=np.array(list(map(len, pieces))),
        )

    def _passages(self, document: Document, rule: WordOrder | None) -> Iterator[Passage]:
        """No window crosses a passage's edge: a page's, or in text that is tagged a sentence's."""
        order: Indices = np.array(
            reading_order(document, rule or self._config.backbone.word_order), dtype=np.intp
        )
        units = unit_numbers(document, order.tolist())
        by_page = document.pages or self._asks
        keys = np.array(document.word_pages, dtype=np.intp)[order] if by_page else units
        boxes = document.boxes_in_page_units() if document.pages else None
        for _, group in groupby(range(len(order)), key=keys.__getitem__):
            inside = list(group)
            yield Passage(self._config, document, order[inside], units[inside], boxes)

    def _windows(
        self, passage: Passage, pieces: list[list[int]], opening: list[int], example: int
    ) -> Iterator[Window]:
        backbone = self._config.backbone
        capacity = backbone.window_tokens - len(opening) - 1
        pieces = [tokens[:capacity] for tokens in pieces]
        counts = [len(tokens) for tokens in pieces]
        for cut in cut_into_windows(
            counts, capacity, min(backbone.window_overlap, capacity // 2 + 1)
        ):
            inside = slice(cut.words.start, cut.words.stop)
            tokens = [token for word in pieces[inside] for token in word]
            yield Window(
                token_ids=np.array([*opening, *tokens, self._config.special_tokens.end]),
                token_counts=np.array(counts[inside]),
                words=passage.words[inside],
                # An answer may lie in any window's words.
                owned=np.array([self._asks or word in cut.owned for word in cut.words]),
                units=passage.units[inside],
                example=example,
                asks=self._asks,
                layout=passage.layout(inside),
                page_boxes=passage.page_boxes(inside),
                image=passage.image,
                texts=tuple(passage.texts[inside]),
            )

    def _question_tokens(self, question: str) -> list[int]:
        most = min(MAX_QUESTION_TOKENS, self._config.backbone.window_tokens // 3)
        words = self._tokenise(question.split()[:most])
        tokens = [token for word in words for token in word][:most]
        return tokens + [self._config.special_tokens.end] * (1 + self._config.kind.like_roberta)

    def _tokenise(self, texts: list[str]) -> list[list[int]]:
        """At least one token for each word."""
        encoding = self.tokenizer.encode(texts, is_pretokenized=True, add_special_tokens=False)
        pieces: list[list[int]] = [[] for _ in texts]
        for token, word in zip(encoding.ids, encoding.word_ids, strict=True):
            pieces[cast(int, word)].append(token)
        unknown = [self._config.special_tokens.unknown]
        return [tokens[:MAX_TOKENS_A_WORD] or unknown for tokens in pieces]
