"""Running a model over documents, a few at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice, tee

import numpy as np
import torch
from numpy.typing import NDArray

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity, entities_in_order
from doctta_platform.models.batch import Batch, pack
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Logits, Network
from doctta_platform.models.tagger import Tagger
from doctta_platform.models.window import EncodedDocument, Window
from doctta_platform.specs.tasks import MAIN_METRIC
from doctta_platform.tasks.answers import best_answer
from doctta_platform.tasks.decoding import best_path
from doctta_platform.tasks.metrics import METRICS, Tally
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.training.team import Team

Scores = NDArray[np.float32]

# On a CPU a small pass stays in cache; a GPU needs a large one to be busy.
_TOKENS_A_PASS = {"cpu": 1024, "cuda": 16384}


def predict(
    tagger: Tagger, documents: Iterable[EncodedDocument], team: Team
) -> Iterator[Prediction]:
    """One prediction a document, in order. Memory does not grow with their number."""
    documents, ahead = tee(documents)
    windows = (window for document in ahead for window in document.windows)
    scores = window_scores(tagger.network, windows, team)
    task = tagger.config.task
    for document in documents:
        by_window = list(islice(scores, len(document.windows)))
        if not by_window:
            yield Prediction(document.id, (), (), words_read=0)
        elif task == "qa":
            yield _answers(document, by_window)
        else:
            tagged = decode_tags(document, by_window, tagger.config)
            yield tagged.one_for_each_label() if task == "key-value" else tagged


def tally(tagger: Tagger, labelled: Iterable[LabelledDocument], team: Team) -> Tally:
    """By the main metric of the model's task."""
    metric, order = METRICS[MAIN_METRIC[tagger.config.task]], tagger.config.backbone.word_order
    labelled, ahead = tee(labelled)
    found = predict(tagger, (tagger.encoder.encode(one.document) for one in ahead), team)
    return sum(
        (metric(a, b.entities, order) for a, b in zip(labelled, found, strict=True)), Tally()
    )


def window_scores(network: Network, windows: Iterable[Window], team: Team) -> Iterator[Scores]:
    for group, _, logits in passes(network, windows, team):
        yield from np.split(logits.tags.cpu().numpy(), np.cumsum([w.places for w in group])[:-1])


def passes(
    network: Network, windows: Iterable[Window], team: Team
) -> Iterator[tuple[list[Window], Batch, Logits]]:
    """Without dropout or gradients."""
    network.eval()
    for group in _filled(windows, _TOKENS_A_PASS[team.device.type]):
        with torch.no_grad(), team.autocast():
            batch = pack(group, team.device)
            logits = network(batch)
        yield group, batch, logits


def _filled(windows: Iterable[Window], budget: int) -> Iterator[list[Window]]:
    group: list[Window] = []
    used = 0
    for window in windows:
        if group and used + len(window.token_ids) > budget:
            yield group
            group, used = [], 0
        group.append(window)
        used += len(window.token_ids)
    if group:
        yield group


def decode_tags(
    document: EncodedDocument, by_window: list[Scores], config: ModelConfig
) -> Prediction:
    # Decoded as one sequence, an entity that crosses a window's edge comes out once.
    logits = np.concatenate(
        [of[w.owned] for w, of in zip(document.windows, by_window, strict=True)]
    )
    scores = torch.from_numpy(logits).log_softmax(dim=-1).numpy()
    tags, order = config.tags, document.order()
    # An imported head may have learnt to begin entities with I-, which Viterbi would forbid.
    path = scores.argmax(axis=1).tolist() if config.imported_labels else best_path(scores, tags)
    entities = entities_in_order([tags[tag] for tag in path], order)
    certainty = dict(zip(order, np.exp(scores[range(len(path)), path]), strict=True))
    confidences = (float(min(certainty[word] for word in entity.words)) for entity in entities)
    return Prediction(document.id, tuple(entities), tuple(confidences), words_read=len(path))


def _answers(document: EncodedDocument, by_window: list[Scores]) -> Prediction:
    entities, confidences = [], []
    scored = zip(document.windows, by_window, strict=True)
    for example, group in groupby(scored, lambda pair: pair[0].example):
        candidates = ((best_answer(logits, len(window.words)), window) for window, logits in group)
        best, window = max(candidates, key=lambda pair: pair[0].score)
        words = window.words[best.words.start : best.words.stop].tolist()
        entities.append(Entity(document.question_ids[example], tuple(words)))
        confidences.append(best.confidence)
    read = {word for window in document.windows for word in window.words.tolist()}
    return Prediction(document.id, tuple(entities), tuple(confidences), words_read=len(read))
