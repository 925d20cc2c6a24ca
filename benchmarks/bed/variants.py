"""Steady with a part changed or added, for the ablation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.documents.tags import entities_of, tags_in_order
from doctta_platform.methods.method import Target
from doctta_platform.methods.steady import PseudoLabels, Steady, owned_rows
from doctta_platform.tasks.decoding import best_path
from doctta_platform.windows.layout import describe_layout
from doctta_platform.windows.window import NO_LABEL, Window


class OneThreshold(Steady):
    def thresholds(self, guesses: Iterable[PseudoLabels]) -> Tensor:
        return torch.full((len(self.tagger.config.tags),), self.settings.keep_above)


class WholeSpans(Steady):
    """Well-formed entities, each taught whole or not at all."""

    def tags(self, numbers: Tensor, probabilities: Tensor) -> PseudoLabels:
        tags = self.tagger.config.tags
        path = best_path(probabilities.log().numpy(), tags)
        labels, confidence = torch.tensor(path), probabilities[range(len(path)), path]
        groups = labels.clone()
        for entity in entities_of([tags[tag] for tag in path]):
            words = list(entity.words)
            confidence[words], groups[words] = confidence[words].min(), path[words[0]]
        return PseudoLabels(numbers, labels, confidence, groups)


class UniformPrior(Steady):
    def start(self, target: Target) -> None:
        super().start(target)
        tags = self.tagger.config.tags
        self.tagger = self.tagger.configured(tag_shares=dict.fromkeys(tags, 1 / len(tags)))


class NoTeacher(Steady):
    def swap_with_teacher(self) -> None:
        """The student labels the pages, and is the result."""


class RepeatsAgree(Steady):
    """A word is labelled half by itself, and half by its copies with the same neighbours."""

    def guess(self) -> Iterator[PseudoLabels]:
        pages, copies = [], defaultdict(list)
        for reading in self.target.read_examples():
            owned = (zip(window.texts, window.owned, strict=True) for window, _ in reading)
            words = ["", *(text.lower() for pairs in owned for text, own in pairs if own), ""]
            keys = list(zip(words, words[1:], words[2:], strict=False))
            pages.append((keys, *owned_rows(reading)))
        offsets = self.offsets([page[1:] for page in pages])
        for keys, _, logits in pages:
            for key, row in zip(keys, (logits + offsets).softmax(-1), strict=True):
                copies[key].append(row)
        votes = {key: torch.stack(rows).mean(0) for key, rows in copies.items()}
        for keys, numbers, logits in pages:
            voted = torch.stack([votes[key] for key in keys])
            yield self.tags(numbers, ((logits + offsets).softmax(-1) + voted) / 2)


class AnyOrder(Steady):
    """Half of the time, the page is learnt with its words sorted into lines."""

    def augment(self, window: Window, random: Generator) -> Window:
        if window.layout and random.random() < 0.5:
            window = self._in_lines(window)
        return super().augment(window, random)

    def _in_lines(self, window: Window) -> Window:
        tags, boxes = self.tagger.config.tags, window.layout.boxes
        order = np.lexsort((boxes[:, 0], boxes[:, [1, 3]].mean(axis=1).round()))
        entities = entities_of([tags[max(tag, 0)] for tag in window.tag_ids])
        labels = [tags.index(tag) for tag in tags_in_order(entities, order.tolist())]
        pieces = np.split(window.token_ids[1:-1], window.token_counts.cumsum()[:-1])
        texts = tuple(window.texts[word] for word in order)
        return replace(
            window,
            token_ids=np.concatenate(
                [window.token_ids[:1], *(pieces[word] for word in order), window.token_ids[-1:]]
            ),
            token_counts=window.token_counts[order],
            owned=window.owned[order],
            texts=texts,
            layout=describe_layout(texts, boxes[order], window.layout.written_area),
            tag_ids=np.where(window.tag_ids[order] == NO_LABEL, NO_LABEL, labels),
        )
