"""Each shift's adapted models, trained by the worker's own parts, and what they find."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from bed.values.scores import cached, fitted, read, source_scores, split_of, validation_scores
from bed.values.shifts import SHIFTS
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.shards import Row, read_rows, write_shards
from doctta_platform.inference.forward import decode_scores
from doctta_platform.methods.registry import make_method
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.pipelines.defaults import template_epochs
from doctta_platform.specs.methods import DocTTASettings, SteadySettings, TemplatesSettings
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.labels import as_labels
from doctta_platform.templates.referee import held_out, judged
from doctta_platform.training.field_work import FieldWork
from doctta_platform.training.loop import Trainer
from doctta_platform.training.pool import columns_of
from doctta_platform.training.shared_target import SharedTarget
from doctta_platform.training.worker_data import WorkerData

SEED = 0
_MOST_JUDGED = 20
"""Fewer than a job takes, to save time."""
_SELF_TRAINING = {
    "steady": SteadySettings(),
    # As `adapt --method doctta` runs it, but for one epoch.
    "doctta": DocTTASettings(epochs=1, diversity_weight=0, hide_masked=False),
}


@dataclass(frozen=True)
class Read:
    """A model's scores on a shift's documents."""

    config: ModelConfig
    judged: Sequence[TagScores]
    """On those of the pile that a verdict would use."""
    scored: Sequence[TagScores]
    validation: Sequence[TagScores]

    def decoded(self) -> list[list[Prediction]]:
        sides = self.judged, self.scored, self.validation
        return [[decode_scores(one, self.config) for one in side] for side in sides]


@cache
def documents(shift: str, side: str) -> list[LabelledDocument]:
    return [one.labelled() for one in getattr(SHIFTS[shift], side)()]


@cache
def matched(shift: str) -> dict[str, Prediction]:
    source, pile = SHIFTS[shift].source, SHIFTS[shift].pile()
    # A worker has the pile in the order of its ids.
    scores = sorted(source_scores(source, pile), key=lambda one: one.id)

    def work() -> dict[str, Prediction]:
        return {one.id: one for one in field_work(shift).match(fitted(source), scores).pile}

    return cached(f"runs/{shift}/matched", work)


def model(shift: str, method: str, **settings: float) -> Read:
    """`source`, `templates`, `true-labels`, `steady` or `doctta`."""
    source, own = SHIFTS[shift].source, SHIFTS[shift]
    if method == "source":
        sides = (source_scores(source, side) for side in (own.pile(), own.scored()))
        return Read(fitted(source).config, *sides, validation_scores(source))

    def work() -> Read:
        pile, is_taught = documents(shift, "pile"), method not in _SELF_TRAINING
        ids = [one.document.id for one in pile]
        names = set(held_out(ids) if is_taught else judged(ids)[:_MOST_JUDGED])
        tagger = _taught(shift, method, settings) if is_taught else _self_trained(shift, method)
        judges = [one for one in pile if one.document.id in names]
        sides = judges, documents(shift, "scored"), split_of(source, "validation")
        return Read(tagger.config, *(read(tagger, side) for side in sides))

    return cached(f"runs/{shift}/{method}{settings or ''}", work)


def field_work(
    shift: str,
    pile: Sequence[LabelledDocument] | None = None,
    reviewed: Sequence[LabelledDocument] = (),
) -> FieldWork:
    given = {"target": documents(shift, "pile") if pile is None else pile, "reviewed": reviewed}

    def rows(split: str) -> list[Row]:
        own = given[split] if split in given else split_of(SHIFTS[shift].source, split)
        with tempfile.TemporaryDirectory() as folder:
            write_shards(own, Path(folder))
            return list(read_rows(sorted(Path(folder).iterdir()), columns_of(split)))

    return FieldWork(WorkerData(rows), DistributedContext())


def _taught(shift: str, method: str, changes: dict[str, float]) -> Tagger:
    """The true labels are of the same documents, and are learnt in the same way."""
    tagger, work, pile = copy_of_source(shift), field_work(shift), documents(shift, "pile")
    settings = TemplatesSettings(**{"epochs": template_epochs(len(pile))} | changes)
    judges = held_out(one.document.id for one in pile)
    pile = [one for one in pile if one.document.id not in judges]
    if method == "templates":
        found, least = matched(shift), settings.least_confidence
        taught = [as_labels(one.document, found[one.document.id], least) for one in pile]
    else:
        placer = Placer(tagger.config.fields, pile)
        taught = [placer.place(one)[0] for one in pile]
    tagger = tagger.reading_like(tagger.config.able_to_learn(taught))
    train(make_method(tagger, settings), work.training_set(tagger, taught, settings))
    return work.with_decoder(tagger, taught)


def _self_trained(shift: str, name: str) -> Tagger:
    tagger, work = copy_of_source(shift), field_work(shift)
    method, target = make_method(tagger, _SELF_TRAINING[name]), work.data.examples(tagger, "target")
    with torch.no_grad():
        method.start(SharedTarget(target, tagger.network, work.context))
    train(method, target)
    return work.with_floors(tagger)


def copy_of_source(shift: str) -> Tagger:
    torch.manual_seed(SEED)
    return fitted(SHIFTS[shift].source).copy_to(torch.device("cpu"))


def train(method, examples) -> None:
    context = DistributedContext(cpu_bfloat16=getattr(method.settings, "cpu_bfloat16", False))
    trainer = Trainer(method, examples, seed=SEED, context=context, token_budget=4096)
    while not trainer.finished:
        trainer.train_epoch()
