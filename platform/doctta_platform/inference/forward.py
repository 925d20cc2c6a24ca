"""Running a model over documents, a few at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, tee

import numpy as np
import torch

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.inference.threads import side_by_side
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.network import Logits, Network
from doctta_platform.models.tagger import Tagger
from doctta_platform.tasks.metrics import METRICS, Counts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.tasks.tagging import Tagging
from doctta_platform.tasks.task import Scores
from doctta_platform.templates.familiarity import familiarity_of
from doctta_platform.windows.batch import Batch, pack
from doctta_platform.windows.window import EncodedDocument, Window

# On a CPU a small pass stays in cache; a GPU needs a large one to be busy.
_TOKENS_A_PASS = {"cpu": 1024, "cuda": 16384}


def predict(
    tagger: Tagger, documents: Iterable[EncodedDocument], context: DistributedContext
) -> Iterator[Prediction]:
    """One prediction a document, in order. Memory does not grow with their number."""
    scored = _with_scores(tagger, documents, context)
    return (decode(document, by_window, tagger.config) for document, by_window in scored)


def tag_scores(
    tagger: Tagger, documents: Iterable[EncodedDocument], context: DistributedContext
) -> Iterator[TagScores]:
    """For a model that has fields, to be decoded later."""
    scored = _with_scores(tagger, documents, context)
    return (_tag_scores(document, by_window, tagger.config) for document, by_window in scored)


def decode(document: EncodedDocument, by_window: list[Scores], config: ModelConfig) -> Prediction:
    if not by_window:
        return Prediction(document.id, (), (), words_read=0)
    if config.decoder:
        return decode_scores(_tag_scores(document, by_window, config), config)
    # An imported head may have learnt to begin entities with I-, which Viterbi would forbid.
    return config.task.decode(document, by_window, config.tags, strict=not config.imported_labels)


def decode_scores(scores: TagScores, config: ModelConfig) -> Prediction:
    assert isinstance(config.task, Tagging)
    return config.task.decode_fields(scores, config.value_fields, config.decoder)


def _tag_scores(
    document: EncodedDocument, by_window: list[Scores], config: ModelConfig
) -> TagScores:
    assert isinstance(config.task, Tagging)
    if not by_window:
        logs = np.zeros((0, len(config.tags)), np.float32)
        return TagScores(document.id, config.tags, [], logs, [], [], document.parts)
    scores = config.task.tag_scores(document, by_window, config.tags, not config.imported_labels)
    assert scores.parts
    return replace(scores, familiarity=familiarity_of(scores.parts.document, config.familiar))


def _with_scores(
    tagger: Tagger, documents: Iterable[EncodedDocument], context: DistributedContext
) -> Iterator[tuple[EncodedDocument, list[Scores]]]:
    documents, ahead = tee(documents)
    windows = (window for document in ahead for window in document.windows)
    scores = window_scores(tagger.network, windows, context)
    return ((one, list(islice(scores, len(one.windows)))) for one in documents)


def count_matches(
    tagger: Tagger, labelled: Iterable[LabelledDocument], context: DistributedContext
) -> Counts:
    """By the main metric of the model's task."""
    metric, order = METRICS[tagger.config.task.metric], tagger.config.backbone.word_order
    labelled, ahead = tee(labelled)
    found = predict(tagger, (tagger.processor.encode(one.document) for one in ahead), context)
    return sum(
        (metric(a, b.entities, order) for a, b in zip(labelled, found, strict=True)), Counts()
    )


def window_scores(
    network: Network, windows: Iterable[Window], context: DistributedContext
) -> Iterator[Scores]:
    if network.onnx_layers:
        yield from side_by_side(partial(_scores_alone, network, context), windows)
        return
    for group, _, logits in passes(network, windows, context):
        yield from np.split(logits.tags.cpu().numpy(), np.cumsum([w.positions for w in group])[:-1])


def _scores_alone(network: Network, context: DistributedContext, window: Window) -> Scores:
    """In int8 even the last bit that a batch-mate changes could move a step, and so an answer."""
    with torch.inference_mode():
        scores: Scores = network(pack([window], context.device)).tags.numpy()
    return scores


def passes(
    network: Network, windows: Iterable[Window], context: DistributedContext
) -> Iterator[tuple[list[Window], Batch, Logits]]:
    """Without dropout or gradients."""
    network.eval()
    for group in _filled(windows, _TOKENS_A_PASS[context.device.type]):
        with torch.no_grad(), context.autocast():
            batch = pack(group, context.device)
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
