"""Adapting and reading without Ray, and what is kept of a model once it has been run."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import torch

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.inference.forward import predict
from doctta_platform.methods.registry import make_method
from doctta_platform.models.augmentation import augment
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.selection.evidence import Candidate
from doctta_platform.specs.methods import AdaptSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.grading import Marks
from doctta_platform.tasks.intervals import paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction, PredictionsById
from doctta_platform.tasks.task import Task
from doctta_platform.training.datasets import Examples
from doctta_platform.training.loop import Trainer
from doctta_platform.training.shared_target import SharedTarget

Pages = Sequence[LabelledDocument]

RESULTS = Path(__file__).parents[2] / "results"


def adapted(
    source: Tagger,
    pages: Pages,
    settings: AdaptSettings,
    seed: int = 0,
    reviewed: Pages = (),
) -> Tagger:
    """The method is given no label of `pages`."""
    tagger, context = source.copy_to(torch.device("cpu")), DistributedContext()
    target = Examples.of(tagger.processor.encode(page.document) for page in pages)
    labelled = Examples.of(map(tagger.processor.encode_labelled, reviewed)) if reviewed else None
    torch.manual_seed(seed)
    method = make_method(tagger, settings)
    with torch.no_grad():
        method.start(SharedTarget(target, tagger.network, context))
    trainer = Trainer(
        method, target, seed=seed, context=context, token_budget=4096, source=labelled
    )
    while not trainer.finished:
        trainer.train_epoch()
    return tagger


def read(tagger: Tagger, pages: Pages, augmented: bool = False) -> list[Prediction]:
    encoded = (tagger.processor.encode(page.document) for page in pages)
    if augmented:
        encoded = (augment(one, tagger.processor) for one in encoded)
    return list(predict(tagger, encoded, DistributedContext()))


def marks(tagger: Tagger, pages: Pages, found: Sequence[Prediction] = ()) -> list[Marks]:
    pairs = zip(pages, found or read(tagger, pages), strict=True)
    return [Marks.of(*pair, tagger.config.task, "given") for pair in pairs]


def stored_marks(run: RunFolder, pages: Pages, task: Task) -> list[Marks]:
    """Of the predictions that a job's run left in the store."""
    found = PredictionsById(run.predictions())
    return [Marks.of(page, found[page.document.id], task, "given") for page in pages]


def tallies(pages: Sequence[Marks]) -> list[Counts]:
    return [page.counts for page in pages]


def score(pages: Sequence[Marks]) -> float:
    return sum(tallies(pages), Counts()).score


def gain(before: Sequence[Sequence[Marks]], after: Sequence[Sequence[Marks]]) -> dict[str, float]:
    """Of several runs on the same pages, pooled page by page."""
    pooled = (
        [sum(page, Counts()) for page in zip(*map(tallies, runs), strict=True)]
        for runs in (before, after)
    )
    return {end: round(value, 2) for end, value in vars(paired_gain(*pooled)).items()}


def record(name: str, result: object) -> None:
    text = json.dumps(result, indent=1)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(text)


@dataclass(frozen=True)
class Run:
    """It holds word numbers and counts, and none of the pages' text."""

    clean: list[Prediction]
    augmented: list[Prediction]
    validation: list[Marks]
    truth: list[Marks]
    """By the target's labels: only for grading a rule, never for applying it."""

    @classmethod
    def of(cls, tagger: Tagger, target: Pages, validation: Pages) -> "Run":
        clean, other = read(tagger, target), read(tagger, target, augmented=True)
        return cls(clean, other, marks(tagger, validation), marks(tagger, target, clean))

    @property
    def candidate(self) -> Candidate:
        """What a sweep would know."""
        clean, other = ({one.id: one for one in view} for view in (self.clean, self.augmented))
        return Candidate(clean, other, score(self.validation) if self.validation else None)

    def save(self, file: Path) -> None:
        """Only what `load` reads. These models have no fields, so a mark needs no label."""
        views, graded = astuple(self)[:2], astuple(self)[2:]
        kept = [[page[:4] for page in pages] for pages in views]
        kept += [[(page[0], [one[1:] for one in page[1]]) for page in pages] for pages in graded]
        text = json.dumps(kept, separators=(",", ":"))
        short = json.loads(text, parse_float=lambda number: round(float(number), 5))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(json.dumps(short, separators=(",", ":")).encode(), mtime=0))

    @classmethod
    def load(cls, file: Path) -> "Run":
        stored = json.loads(gzip.decompress(file.read_bytes()))
        predictions = (
            [
                Prediction(
                    name, tuple(Entity(e[0], tuple(e[1])) for e in found), tuple(sure), words
                )
                for name, found, sure, words in pages
            ]
            for pages in stored[:2]
        )
        graded = (
            [
                Marks(
                    {label: Counts(*one) for label, one in counts.items()},
                    [("", *one) for one in found],
                )
                for counts, found in pages
            ]
            for pages in stored[2:]
        )
        return cls(*predictions, *graded)
