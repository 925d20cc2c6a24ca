"""A warm worker: it runs one work item after another, loading and encoding things once."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import Row
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import OUTSIDE
from doctta_platform.filesystem.paths import (
    Layered,
    local_file,
    local_folder,
    writing,
    writing_folder,
)
from doctta_platform.hardware import is_out_of_memory
from doctta_platform.methods.masking import with_measured_head
from doctta_platform.methods.method import Method
from doctta_platform.methods.registry import make_method
from doctta_platform.models.adapters import attach_adapter
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.data import Split
from doctta_platform.specs.methods import TemplatesSettings
from doctta_platform.specs.settings import BackboneSettings, LoopSettings
from doctta_platform.store.runs import (
    OUT_OF_HOST_MEMORY,
    OUT_OF_MEMORY,
    RunFolder,
    RunResult,
    validation_scores,
)
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.tasks.task import Task
from doctta_platform.training.checkpoints import History
from doctta_platform.training.datasets import FewerEmptyWindows, InTwoOrders, TrainingSet
from doctta_platform.training.evaluator import Evaluator
from doctta_platform.training.field_work import FieldWork
from doctta_platform.training.loop import DivergedError, Trainer
from doctta_platform.training.shared_target import SharedTarget
from doctta_platform.training.stopping import has_levelled_off
from doctta_platform.training.work_items import (
    Adapt,
    Evaluate,
    MatchTemplates,
    RunProgress,
    TrainSource,
    WorkItem,
)
from doctta_platform.training.worker_data import WorkerData

OnProgress = Callable[[RunProgress], None]

_TO_SAVE_MEMORY = "lower resources.token_budget or, with backbone.bottleneck, the batch size"
_NOTHING_TO_LEARN = "no label was found among the documents' words, so there is nothing to learn"


def memory_shortage(error: Exception) -> str | None:
    if isinstance(error, torch.OutOfMemoryError):
        return f"{OUT_OF_MEMORY}; {_TO_SAVE_MEMORY}"
    if is_out_of_memory(error):
        return f"{OUT_OF_HOST_MEMORY}; {_TO_SAVE_MEMORY}"
    return None


class Worker:
    """All workers of a group must be given the same work items in the same sequence."""

    def __init__(
        self,
        rows: Callable[[Split], Iterable[Row]],
        context: DistributedContext,
        token_budget: int,
        checkpoint_seconds: float = 20.0,
    ) -> None:
        self._data, self._context = WorkerData(rows, self._advance, context), context
        self._evaluator = Evaluator(self._data, context, self._advance)
        self._fields = FieldWork(self._data, context, self._advance)
        self._read: tuple[Layered, Tagger, Spool[TagScores]] | None = None
        self._token_budget, self._checkpoint_seconds = token_budget, checkpoint_seconds
        self._loaded: tuple[Layered, Tagger] | None = None

    def run(self, item: WorkItem, on_progress: OnProgress = lambda progress: None) -> RunResult:
        started = time.monotonic()
        item.run.check_fence()
        self._on_progress, self._progress = on_progress, RunProgress()
        try:
            match item:
                case TrainSource():
                    outcome = self._train_source(item)
                case MatchTemplates():
                    outcome = self._match_templates(item)
                case Adapt():
                    outcome = self._adapt(item)
                case Evaluate():
                    outcome = self._evaluate(item)
        except DivergedError as error:
            outcome = RunResult(failure=str(error))
        except (RuntimeError, MemoryError) as error:
            # In a group, the others are waiting for this worker's gradients.
            if self._context.size > 1 or not (shortage := memory_shortage(error)):
                raise
            outcome = RunResult(failure=shortage)
        return replace(outcome, seconds=time.monotonic() - started)

    def _train_source(self, item: TrainSource) -> RunResult:
        if item.model:
            tagger = _load(item.model).to_train_on(item.tags, item.seed)
        else:
            tagger = _pretrained(item, item.backbone, item.tags, item.task)
        tagger = tagger.reading_like(tagger.config.able_to_learn(self._data.documents("train")))
        shares = self._data.tag_shares("train", tagger.config.word_cuts)
        tagger = tagger.configured(fields=item.fields, tag_shares=shares)
        tagger.network.to(self._context.device)
        examples: TrainingSet = (given := self._data.examples(tagger, "train"))
        share = item.settings.geometric_share
        if share and item.task.survives_reordering:
            examples = InTwoOrders(given, self._data.examples(tagger, "train", "geometric"), share)
        outside = tagger.config.number_of(OUTSIDE)
        if item.settings.empty_window_share < 1 and outside is not None:
            examples = FewerEmptyWindows(examples, item.settings.empty_window_share, outside)
        if not len(examples):
            return RunResult(failure=_NOTHING_TO_LEARN)
        history = self._train(make_method(tagger, item.settings), examples, None, item)
        tagger = with_measured_head(tagger, history.epochs[-1]["mvlm"])
        tagger = self._fields.with_profiles(self._fields.with_decoder(tagger))
        judged = self._evaluator.on_labels(tagger)
        self._save(tagger.configured(calibration=judged.calibration).save, item.run)
        return replace(judged, **vars(history))

    def _match_templates(self, item: MatchTemplates) -> RunResult:
        matched = self._fields.match(*self._read_target(item.model), item.with_reviewed)
        self._evaluator.write(matched.pile, item.run)
        if item.with_reviewed:
            self._evaluator.write(matched.reviewed, item.run, "reviewed")
        return RunResult(pile=matched.summary)

    def _adapt(self, item: Adapt) -> RunResult:
        tagger, settings, self._read = self._fresh(item.model), item.settings, None
        if settings.starts_pretrained:
            config = tagger.config
            tagger = _pretrained(item, config.backbone, config.tags, config.task)
            tagger = tagger.reading_like(config)
            tagger = tagger.configured(
                fields=config.fields, tag_shares=config.tag_shares, profiles=config.profiles
            )
            tagger.network.to(self._context.device)
        if not tagger.config.tag_shares:
            tagger = tagger.configured(tag_shares=self._data.tag_shares("validation"))
        torch.manual_seed(item.seed)
        if settings.rank:
            attach_adapter(tagger.network, settings.rank)
        learn = self._learn_templates if item.matching else self._self_train
        if not (learnt := learn(tagger, item)):
            return RunResult(failure=_NOTHING_TO_LEARN)
        tagger, history = learnt
        was_taught = bool(item.matching)
        outcome = self._evaluator.evaluate(tagger, item.run, item.evidence, was_taught=was_taught)
        if item.saves_model:
            tagger = tagger.configured(calibration=outcome.calibration)
            self._save(tagger.save_adapter if settings.rank else tagger.save, item.run)
        return replace(outcome, **vars(history))

    def _self_train(self, tagger: Tagger, item: Adapt) -> tuple[Tagger, History] | None:
        settings = item.settings
        split: Split = "labelled-target" if settings.sees_target_labels else "target"
        if not len(target := self._data.examples(tagger, split)):
            return None
        source = self._data.examples(tagger, "train") if settings.sees_source else None
        if item.with_reviewed:
            source = self._data.examples(tagger, "reviewed") or None
        method = make_method(tagger, settings)
        with torch.no_grad():
            method.start(SharedTarget(target, tagger.network, self._context, self._advance))
        history = self._train(method, target, source, item) if method.stages() else History()
        refitted = self._fields.with_decoder if settings.sees_source else self._fields.with_floors
        return refitted(tagger), history

    def _learn_templates(self, tagger: Tagger, item: Adapt) -> tuple[Tagger, History] | None:
        settings = item.settings
        assert item.matching
        assert isinstance(settings, TemplatesSettings)
        taught = self._fields.taught(item.matching, settings.least_confidence)
        reviewed = Spool[LabelledDocument]()
        if item.with_reviewed:
            reviewed = self._fields.reviewed(item.matching, tagger.config.single_fields)
        tagger = tagger.reading_like(tagger.config.able_to_learn(chain(reviewed, taught())))
        examples = self._fields.training_set(tagger, taught(), settings, reviewed)
        if not len(examples):
            return None
        history = self._train(make_method(tagger, settings), examples, None, item)
        return self._fields.with_decoder(tagger, chain(reviewed, taught())), history

    def _evaluate(self, item: Evaluate) -> RunResult:
        stored, scores = self._stored(item.model).config, None
        if item.decodes_fields and stored.value_fields:
            tagger, scores = self._read_target(item.model)
        else:
            tagger = self._fresh(item.model)
        outcome = self._evaluator.evaluate(tagger, item.run, item.evidence, item.word_order, scores)
        if tagger.config.decoder != stored.decoder:
            return replace(outcome, decoder=tagger.config.decoder)
        return replace(outcome, calibration=stored.calibration)

    def _read_target(self, model: Layered) -> tuple[Tagger, Spool[TagScores]]:
        """A source model with a decoder, and its scores: matching and scoring both need them."""
        if self._read is None or self._read[0] != model:
            tagger, context = self._fresh(model), self._context
            tagger = tagger if tagger.config.decoder else self._fields.with_decoder(tagger)
            share = islice(self._data.pile(), context.rank, None, context.size)
            self._read = model, tagger, Spool(enumerate(self._fields.read(tagger, share)))
        return self._read[1:]

    def _train(
        self,
        method: Method[Any],
        examples: TrainingSet,
        source: TrainingSet | None,
        item: TrainSource | Adapt,
    ) -> History:
        patience, floors, context = 0, tuple[float, ...](), self._context
        if isinstance(item, Adapt):
            floors = item.give_up_under
        else:
            patience = item.settings.patience
        if isinstance(item.settings, LoopSettings):
            context = replace(context, cpu_bfloat16=item.settings.cpu_bfloat16)
        trainer = Trainer(
            method,
            examples,
            seed=item.seed,
            context=context,
            token_budget=self._token_budget,
            source=source,
        )
        if item.run.checkpoint.is_file():
            with local_file(item.run.checkpoint) as file:
                trainer.resume(file)
        steps_an_epoch = math.ceil(len(examples) / method.settings.batch_size)
        saved_at = time.monotonic()
        while not trainer.finished:
            scores = validation_scores(trainer.epochs)
            if has_levelled_off(scores, patience, steps_an_epoch * len(scores)):
                trainer.end_after_next_epoch()
            trainer.train_epoch(self._advance)
            # The last epoch's model is scored anyway, by whoever asked for it.
            if trainer.finished:
                break
            validates = floors or isinstance(item, TrainSource)
            score = self._evaluator.on_labels(method.tagger).validation_f1 if validates else None
            if score is not None:
                trainer.epochs[-1]["validation"] = score
                self._advance(scores=[*scores, score])
                if floors and score < floors[len(trainer.epochs) - 1]:
                    break
            if context.is_main and time.monotonic() - saved_at >= self._checkpoint_seconds:
                _checkpoint(trainer, item.run)
                saved_at = time.monotonic()
        return trainer.history

    def _advance(self, done: float = 0.0, scores: Sequence[float] = ()) -> None:
        """Also called with nothing new, which gives the pool its chance to stop the run."""
        before = self._progress
        self._progress = RunProgress(max(done, before.done), tuple(scores) or before.scores)
        self._on_progress(self._progress)

    def _save(self, save: Callable[[Path], None], run: RunFolder) -> None:
        if self._context.is_main:
            run.check_fence()
            with writing_folder(run.model) as folder:
                save(folder)

    def _fresh(self, model: Layered) -> Tagger:
        """A copy of the stored model, so that nothing passes from one work item to the next."""
        return self._stored(model).copy_to(self._context.device)

    def _stored(self, model: Layered) -> Tagger:
        if self._loaded is None or self._loaded[0] != model:
            self._loaded = (model, _load(model))
        return self._loaded[1]


def _load(model: Layered) -> Tagger:
    with local_folder(model) as folder:
        return Tagger.load(folder)


def _pretrained(
    item: TrainSource | Adapt, backbone: BackboneSettings, tags: Sequence[str], task: Task
) -> Tagger:
    with local_folder(item.encoder_files) if item.encoder_files else nullcontext() as files:
        return Tagger.from_pretrained(backbone, tags, item.seed, files, task)


def _checkpoint(trainer: Trainer, run: RunFolder) -> None:
    """Training goes on without it: the disk may have room, or the store be back, by the next."""
    try:
        run.check_fence()
        with writing(run.checkpoint) as file:
            trainer.save(file)
    except OSError as error:
        print(f"{run.name}: no checkpoint was saved: {error}", file=sys.stderr)
