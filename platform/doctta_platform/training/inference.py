"""Running a model over documents, a few at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from doctta_platform.documents.tags import entities_in_order
from doctta_platform.models.batch import pack
from doctta_platform.models.encoding import EncodedDocument, Window
from doctta_platform.models.tagger import Tagger
from doctta_platform.tasks.decoding import best_path
from doctta_platform.tasks.metrics import EntityCounts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.training.team import Team

T = TypeVar("T")

# On a CPU a small pass stays in cache; a GPU needs a large one to be busy.
_TOKENS_A_PASS = {"cpu": 1024, "cuda": 16384}


def predict(
    tagger: Tagger, documents: Iterable[EncodedDocument], team: Team
) -> Iterator[Prediction]:
    """One prediction a document, in order. Memory does not grow with their number."""
    tagger.network.eval()
    budget = _TOKENS_A_PASS[team.device.type]
    sized = ((doc, sum(len(window.token_ids) for window in doc.windows)) for doc in documents)
    for group in _fill(sized, budget):
        windows = ((w, len(w.token_ids)) for document in group for w in document.windows)
        scores = (
            window_scores
            for one_pass in _fill(windows, budget)
            for window_scores in _log_probabilities(tagger, one_pass, team)
        )
        for document in group:
            yield _decode(document, [next(scores) for _ in document.windows], tagger.config.tags)


def count_entities(tagger: Tagger, labelled: Iterable[EncodedDocument], team: Team) -> EntityCounts:
    """Compare the model's entities with the true ones of documents encoded with their labels."""
    counts = EntityCounts()
    documents, to_predict = tee(labelled)
    for document, prediction in zip(documents, predict(tagger, to_predict, team), strict=True):
        counts += EntityCounts.compare(prediction.entities, document.true_entities)
    return counts


def _fill(sized: Iterable[tuple[T, int]], budget: int) -> Iterator[list[T]]:
    group: list[T] = []
    used = 0
    for item, size in sized:
        if group and used + size > budget:
            yield group
            group, used = [], 0
        group.append(item)
        used += size
    if group:
        yield group


def _log_probabilities(
    tagger: Tagger, windows: Sequence[Window], team: Team
) -> list[NDArray[np.float32]]:
    """For each window, [owned words, tags]."""
    with torch.inference_mode(), team.autocast():
        batch = pack(windows, team.device)
        scores = tagger.network(batch).tags[batch.owned].log_softmax(dim=-1).cpu().numpy()
    return np.split(scores, np.cumsum([window.owned.sum() for window in windows])[:-1])


def _decode(
    document: EncodedDocument, by_window: list[NDArray[np.float32]], tags: Sequence[str]
) -> Prediction:
    if not by_window:
        return Prediction(document.id, (), (), words_read=0)
    # Decoded as one sequence, an entity that crosses a window's edge comes out once.
    scores = np.concatenate(by_window)
    path, order = best_path(scores, tags), document.order()
    entities = entities_in_order([tags[tag] for tag in path], order)
    certainty = dict(zip(order, np.exp(scores[range(len(path)), path]), strict=True))
    confidences = (float(min(certainty[word] for word in entity.words)) for entity in entities)
    return Prediction(document.id, tuple(entities), tuple(confidences), words_read=len(path))
