"""What a phrase is about, from a model's own table of word vectors. It needs no other model."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from doctta_platform.documents.word_parts import ATOMS

Vectors = NDArray[np.float32]


class WordVectors:
    def __init__(self, table: Vectors, tokenizer: Tokenizer) -> None:
        # All of a table's rows lean one way, which would make any two phrases alike.
        self._table, self._tokenizer = table - table.mean(axis=0), tokenizer
        self.width = table.shape[1]
        self._of_word = lru_cache(1 << 14)(self._look_up)
        self.of_phrase = lru_cache(1 << 12)(self._of_phrase)
        self._each_word = lru_cache(1 << 12)(lambda text: unit(self.of_words(ATOMS.findall(text))))

    def of_words(self, words: Sequence[str]) -> Vectors:
        return np.array(list(map(self._of_word, words)), np.float32).reshape(-1, self.width)

    def shares_said(self, name: str, phrases: Iterable[str]) -> Vectors:
        """For each phrase, how much of the name it says, word for word. Small words count less."""
        wanted = self.of_words(ATOMS.findall(name))
        weights = np.square(wanted).sum(axis=1)

        def share(phrase: str) -> float:
            likeness = (self._each_word(phrase) @ unit(wanted).T).max(axis=0, initial=0)
            return float(likeness**3 @ weights / max(weights.sum(), 1e-9))

        return np.array(list(map(share, phrases)), np.float32)

    def _of_phrase(self, phrase: str) -> Vectors:
        return unit(self.of_words(ATOMS.findall(phrase)).sum(axis=0))

    def _look_up(self, word: str) -> Vectors:
        """A number's digits say nothing of what it is."""
        word = "0" if word[0].isdecimal() else word.lower()
        ids = self._tokenizer.encode([word], is_pretokenized=True, add_special_tokens=False).ids
        return np.asarray(self._table[ids].sum(axis=0) / np.sqrt(max(len(ids), 1)), np.float32)


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9))
