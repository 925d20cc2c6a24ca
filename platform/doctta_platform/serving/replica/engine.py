"""A replica's work: tenants take turns, and a turn runs one version's waiting requests together."""

import asyncio
import threading
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from pydantic_core import to_json

from doctta_platform.errors import DamagedError
from doctta_platform.hardware import tune_process
from doctta_platform.inference.forward import predict
from doctta_platform.models.adapters import Adapter
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.reports.preview import preview_of
from doctta_platform.reports.readout import readout_of
from doctta_platform.serving.messages import PredictRequest, PredictResponse
from doctta_platform.serving.monitoring.drift import Sighting
from doctta_platform.serving.problems import RefusedError, busy, our_fault
from doctta_platform.serving.replica.model_cache import ModelCache
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.windows.window import EncodedDocument

# A turn is short, so that the next tenant does not wait long.
_WORDS_A_TURN = {"cpu": 600, "cuda": 10_000}
_MOST_TOKENS_A_WORD = 5

Reply = PredictResponse | RefusedError


@dataclass(eq=False)
class _Waiting:
    request: PredictRequest
    tagger: Tagger
    adapter: Adapter | None
    outcome: asyncio.Future[Reply] = field(default_factory=asyncio.Future)

    @property
    def words(self) -> int:
        return sum(one.words_to_read for _, one in self.request.inputs)

    def may_join(self, other: "_Waiting") -> bool:
        return self.tagger is other.tagger and self.adapter is other.adapter


class Engine:
    def __init__(self, settings: ServeSettings, threads: int, on_gpu: bool = False) -> None:
        # Ray does not hide the GPUs from a replica that booked none.
        self._context = DistributedContext.alone() if on_gpu else DistributedContext()
        self._most_tokens = settings.max_words * _MOST_TOKENS_A_WORD
        self.cache = ModelCache(
            settings.model_megabytes * 10**6, self._context.device, settings.int8
        )
        self._lines: OrderedDict[str, deque[_Waiting]] = OrderedDict()
        # One turn's pages are cut up or decoded while the other's are in the network.
        self._most_turns = min(threads, 2)
        self._threads = ThreadPoolExecutor(
            self._most_turns, initializer=tune_process, initargs=(threads,)
        )
        self._taking_turns: list[asyncio.Task[None]] = []
        self._whole_processor = threading.Lock()

    async def answer(self, request: PredictRequest) -> Reply | DamagedError:
        try:
            waiting = _Waiting(request, *await self.cache.get(request.served))
        except DamagedError as error:
            return error
        except OSError:
            return busy("the store cannot be reached")
        except MemoryError:
            return busy("there is no memory for this model")
        self._lines.setdefault(request.served.tenant, deque()).append(waiting)
        self._taking_turns = [task for task in self._taking_turns if not task.done()]
        if len(self._taking_turns) < self._most_turns:
            self._taking_turns.append(asyncio.create_task(self._take_turns()))
        return await waiting.outcome

    async def _take_turns(self) -> None:
        while self._lines:
            tenant, line = self._lines.popitem(last=False)
            batch = self._batch_from(line)
            if line:
                self._lines[tenant] = line
            if batch:
                outcomes = await asyncio.wrap_future(self._threads.submit(self._run_apart, batch))
                for waiting, outcome in zip(batch, outcomes, strict=True):
                    if not waiting.outcome.done():
                        waiting.outcome.set_result(outcome)

    def _batch_from(self, line: deque[_Waiting]) -> list[_Waiting]:
        batch, room = list[_Waiting](), _WORDS_A_TURN[self._context.device.type]
        for waiting in list(line):
            if waiting.outcome.done():
                line.remove(waiting)  # Its caller has gone.
            elif not batch or (waiting.words <= room and waiting.may_join(batch[0])):
                line.remove(waiting)
                batch.append(waiting)
                room -= waiting.words
        return batch

    def _run_apart(self, batch: list[_Waiting]) -> list[Reply]:
        """If the batch fails, each runs alone, so that only the one at fault does."""
        try:
            return [*self._run(batch)]
        except Exception as error:
            if len(batch) > 1:
                return [outcome for one in batch for outcome in self._run_apart([one])]
            return [error if isinstance(error, RefusedError) else our_fault(error)]

    def _run(self, batch: list[_Waiting]) -> list[PredictResponse]:
        # An adapter has its own decoder, and may cut words in its own way.
        tagger = batch[0].tagger.under(batch[0].request.served.predictor.config)
        if adapter := batch[0].adapter:
            tagger = replace(tagger, network=adapter.worn_by(tagger.network))
        encoded = [document for one in batch for document in self._encode(tagger, one.request)]
        with nullcontext() if tagger.network.onnx_layers else self._whole_processor:
            predictions = iter(list(predict(tagger, encoded, self._context)))
        return [
            _response(one.request, list(islice(predictions, len(one.request.inputs))), len(batch))
            for one in batch
        ]

    def _encode(self, tagger: Tagger, request: PredictRequest) -> list[EncodedDocument]:
        encoded = [tagger.processor.encode(one, request.word_order) for _, one in request.inputs]
        tokens = sum(len(window.token_ids) for one in encoded for window in one.windows)
        if tokens > self._most_tokens:
            raise RefusedError(422, f"{tokens:,} tokens is over the limit of {self._most_tokens:,}")
        return encoded


def _response(
    request: PredictRequest, predictions: list[Prediction], batch: int
) -> PredictResponse:
    model, results, sightings = request.served.predictor, [], []
    for (file, document), prediction in zip(request.inputs, predictions, strict=True):
        result = model.result(file, document, prediction, request.precision)
        drawn: dict[str, Any] = {}
        if request.draw:
            drawn["sheets"] = preview_of(document, result, model.config.labels)
            drawn["readout"] = readout_of(result, model.config.value_fields, model.config.labels)
        results.append(to_json(vars(result) | drawn))
        sightings.append(Sighting.of(result, prediction, model.config))
    return PredictResponse(results, sightings, batch)
