"""A warm worker: it carries out one order after another, loading and encoding things once."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import torch

from doctta_platform.documents.shards import Row, document_from, labelled_from
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.methods.method import Method
from doctta_platform.methods.supervised import Supervised
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.metrics import EntityCounts
from doctta_platform.tasks.predictions import write_predictions
from doctta_platform.training.batching import TrainingPages
from doctta_platform.training.checkpoints import Epochs
from doctta_platform.training.inference import count_entities, predict
from doctta_platform.training.loop import DivergedError, Trainer
from doctta_platform.training.orders import (
    Adapt,
    Assess,
    Order,
    Outcome,
    RunFolder,
    Split,
    TrainSource,
)
from doctta_platform.training.spool import EncodedSpool, Spool, spool_documents
from doctta_platform.training.team import Team

OnProgress = Callable[[float], None]


class Worker:
    """All workers of a team must be given the same orders in the same sequence."""

    def __init__(
        self,
        rows: Callable[[Split], Iterable[Row]],
        team: Team,
        token_budget: int,
        checkpoint_seconds: float = 20.0,
    ) -> None:
        self._rows, self._team = rows, team
        self._token_budget, self._checkpoint_seconds = token_budget, checkpoint_seconds
        self._spooled_rows: dict[Split, Spool[Row]] = {}
        self._encoded: dict[tuple[str, Split, WordOrder], EncodedSpool] = {}
        self._loaded: tuple[Path, Tagger] | None = None

    def carry_out(self, order: Order, on_progress: OnProgress = lambda done: None) -> Outcome:
        started = time.monotonic()
        order.run.path.mkdir(parents=True, exist_ok=True)
        try:
            match order:
                case TrainSource():
                    outcome = self._train_source(order, on_progress)
                case Adapt():
                    outcome = self._adapt(order, on_progress)
                case Assess():
                    outcome = self._assess(self._fresh(order.model), order.run, order.word_order)
        except DivergedError as error:
            outcome = Outcome(failure=str(error))
        except torch.OutOfMemoryError:
            if self._team.size > 1:
                raise  # The others are waiting for this worker's gradients.
            outcome = Outcome(failure="out of GPU memory; lower resources.token_budget")
        return replace(outcome, seconds=time.monotonic() - started)

    def _train_source(self, order: TrainSource, on_progress: OnProgress) -> Outcome:
        tagger = Tagger.from_pretrained(order.backbone, order.tags, order.seed, order.start_in)
        tagger.network.to(self._team.device)
        pages = TrainingPages(
            self._documents(tagger, "train"),
            self._documents(tagger, "train", "geometric"),
            order.settings.geometric_share,
        )
        epochs = self._train(tagger, Supervised(tagger, order.settings), pages, order, on_progress)
        return Outcome(self._validate(tagger), epochs=epochs)

    def _adapt(self, order: Adapt, on_progress: OnProgress) -> Outcome:
        tagger = self._fresh(order.model)
        pages = TrainingPages(self._documents(tagger, "target"))
        epochs = self._train(tagger, DocTTA(tagger, order.settings), pages, order, on_progress)
        return replace(self._assess(tagger, order.run), epochs=epochs)

    def _train(
        self,
        tagger: Tagger,
        method: Method,
        pages: TrainingPages,
        order: TrainSource | Adapt,
        on_progress: OnProgress,
    ) -> Epochs:
        trainer = Trainer(
            tagger.network,
            method,
            pages,
            order.settings,
            seed=order.seed,
            team=self._team,
            token_budget=self._token_budget,
        )
        if order.run.checkpoint.exists():
            trainer.resume(order.run.checkpoint)
        floor = order.give_up_under if isinstance(order, Adapt) else 0.0
        saved_at = time.monotonic()
        while not trainer.finished:
            trainer.train_epoch(on_progress)
            if trainer.finished or (floor > 0 and self._validate(tagger) < floor):
                break
            if self._team.leads and time.monotonic() - saved_at >= self._checkpoint_seconds:
                trainer.save(order.run.checkpoint)
                saved_at = time.monotonic()
        if self._team.leads:
            shutil.rmtree(order.run.model, ignore_errors=True)
            order.run.model.mkdir()
            tagger.save(order.run.model)
        return trainer.epochs

    def _assess(self, tagger: Tagger, run: RunFolder, rule: WordOrder | None = None) -> Outcome:
        if self._team.leads:
            # An interrupted run may have had more workers, and so more parts.
            for stale in run.predictions():
                stale.unlink()
        validation_f1 = self._validate(tagger, rule)
        share = self._documents(tagger, "target", rule).share(self._team.rank, self._team.size)
        own_counts = write_predictions(
            predict(tagger, share, self._team), run.predictions_part(self._team.rank)
        )
        counts = sum(self._team.gather(own_counts), Counter[str]())
        shares = {tag: counts[tag] / counts.total() for tag in tagger.config.tags}
        return Outcome(validation_f1, shares)

    def _validate(self, tagger: Tagger, rule: WordOrder | None = None) -> float:
        share = self._documents(tagger, "validation", rule).share(self._team.rank, self._team.size)
        counts = count_entities(tagger, share, self._team)
        return sum(self._team.gather(counts), EntityCounts()).f1

    def _fresh(self, model: Path) -> Tagger:
        """A copy of the stored model, so that nothing passes from one order to the next."""
        if self._loaded is None or self._loaded[0] != model:
            self._loaded = (model, Tagger.load(model))
        return self._loaded[1].copy_to(self._team.device)

    def _documents(
        self, tagger: Tagger, split: Split, rule: WordOrder | None = None
    ) -> EncodedSpool:
        if split not in self._spooled_rows:
            self._spooled_rows[split] = Spool((row["id"], row) for row in self._rows(split))
        rows = self._spooled_rows[split]
        key = (tagger.encoder.key, split, rule or tagger.config.backbone.word_order)
        if key not in self._encoded:
            encoder = tagger.encoder
            if split == "target":
                encoded = (encoder.encode(document_from(row), rule) for row in rows)
            else:
                encoded = (encoder.encode_labelled(labelled_from(row), rule) for row in rows)
            self._encoded[key] = spool_documents(encoded)
        return self._encoded[key]
