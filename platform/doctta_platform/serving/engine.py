"""A replica's work: tenants take turns, and a turn runs one version's waiting requests together."""

import asyncio
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pydantic_core import to_json

from doctta_platform.errors import DamagedError
from doctta_platform.models.adapters import Adapter
from doctta_platform.models.tagger import Tagger
from doctta_platform.models.window import EncodedDocument
from doctta_platform.reports.preview import preview_of
from doctta_platform.reports.results import describe, routed
from doctta_platform.serving.drift import mix_of
from doctta_platform.serving.messages import Answered, Asked
from doctta_platform.serving.model_cache import ModelCache
from doctta_platform.serving.problems import RefusedError, busy, our_fault
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.training.hardware import tune_process
from doctta_platform.training.inference import predict
from doctta_platform.training.team import Team

# A turn is short, so that the next tenant does not wait long.
_WORDS_A_TURN = {"cpu": 600, "cuda": 10_000}
_MOST_TOKENS_A_WORD = 5

Outcome = Answered | RefusedError


@dataclass(eq=False)
class _Waiting:
    asked: Asked
    tagger: Tagger
    adapter: Adapter | None
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)

    @property
    def words(self) -> int:
        return sum(one.words_to_read for _, one in self.asked.inputs)


class Engine:
    def __init__(self, settings: ServeSettings, threads: int) -> None:
        self._team = Team.alone()
        self._most_tokens = settings.max_words * _MOST_TOKENS_A_WORD
        self.cache = ModelCache(settings.model_megabytes * 10**6, self._team.device, settings.int8)
        self._lines: OrderedDict[str, deque[_Waiting]] = OrderedDict()
        # One thread, as an adapter is worn by a network that other tenants share.
        self._thread = ThreadPoolExecutor(1, initializer=tune_process, initargs=(threads,))
        self._taking_turns: asyncio.Task[None] | None = None

    async def answer(self, asked: Asked) -> Outcome | DamagedError:
        try:
            waiting = _Waiting(asked, *await self.cache.get(asked.served))
        except DamagedError as error:
            return error
        except OSError:
            return busy("the store cannot be reached")
        except MemoryError:
            return busy("there is no memory for this model")
        self._lines.setdefault(asked.served.tenant, deque()).append(waiting)
        if not self._taking_turns or self._taking_turns.done():
            self._taking_turns = asyncio.create_task(self._take_turns())
        return await waiting.outcome

    async def _take_turns(self) -> None:
        while self._lines:
            tenant, line = next(iter(self._lines.items()))
            if batch := self._batch_from(line):
                outcomes = await asyncio.wrap_future(self._thread.submit(self._run_apart, batch))
                for waiting, outcome in zip(batch, outcomes, strict=True):
                    if not waiting.outcome.done():
                        waiting.outcome.set_result(outcome)
            self._lines.move_to_end(tenant)
            if not line:
                del self._lines[tenant]

    def _batch_from(self, line: deque[_Waiting]) -> list[_Waiting]:
        batch, room = list[_Waiting](), _WORDS_A_TURN[self._team.device.type]
        for waiting in list(line):
            if waiting.outcome.done():
                line.remove(waiting)  # Its caller has gone.
            elif not batch or (
                waiting.words <= room and waiting.asked.served.key == batch[0].asked.served.key
            ):
                line.remove(waiting)
                batch.append(waiting)
                room -= waiting.words
        return batch

    def _run_apart(self, batch: list[_Waiting]) -> list[Outcome]:
        """If the batch fails, each runs alone, so that only the one at fault does."""
        try:
            return [*self._run(batch)]
        except Exception as error:
            if len(batch) > 1:
                return [outcome for one in batch for outcome in self._run_apart([one])]
            return [error if isinstance(error, RefusedError) else our_fault(error)]

    def _run(self, batch: list[_Waiting]) -> list[Answered]:
        tagger, adapter = batch[0].tagger, batch[0].adapter
        encoded = [document for one in batch for document in self._encode(tagger, one.asked)]
        with adapter.worn_by(tagger.network) if adapter else nullcontext():
            predictions = iter(list(predict(tagger, encoded, self._team)))
        return [
            _answered(one.asked, list(islice(predictions, len(one.asked.inputs))), len(batch))
            for one in batch
        ]

    def _encode(self, tagger: Tagger, asked: Asked) -> list[EncodedDocument]:
        encoded = [tagger.encoder.encode(one, asked.word_order) for _, one in asked.inputs]
        tokens = sum(len(window.token_ids) for one in encoded for window in one.windows)
        if tokens > self._most_tokens:
            raise RefusedError(422, f"{tokens:,} tokens is over the limit of {self._most_tokens:,}")
        return encoded


def _answered(asked: Asked, predictions: list[Prediction], batch: int) -> Answered:
    model, results, mixes = asked.served.predictor, [], []
    for (file, document), prediction in zip(asked.inputs, predictions, strict=True):
        result = describe(document, prediction, model.config, model.name, model.version, file)
        result = routed(result, asked.precision)
        drawn: dict[str, Any] = {}
        if asked.draw:
            drawn["sheets"] = preview_of(document, result, model.config.labels)
        results.append(to_json(vars(result) | drawn))
        mixes.append(mix_of(result))
    return Answered(results, mixes, batch)
