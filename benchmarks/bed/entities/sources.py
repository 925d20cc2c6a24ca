"""Each family's source model, trained once and kept in the user's cache folder."""

import sys
from collections import Counter

from platformdirs import user_cache_path

from bed.entities.shifts import SHIFTS, family
from doctta_platform.documents.tags import labels_of, tag_set
from doctta_platform.hardware import tune_process
from doctta_platform.methods.supervised import Supervised
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.tasks.predictions import shares_of
from doctta_platform.tasks.registry import TASKS
from doctta_platform.training.datasets import Examples, InTwoOrders
from doctta_platform.training.loop import Trainer

CACHE = user_cache_path("doctta-platform") / "bed"


def source_model(name: str) -> Tagger:
    folder = CACHE / name
    if not folder.exists():
        tagger = _trained(name)
        (staged := folder.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        tagger.save(staged)
        staged.rename(folder)
    tagger = Tagger.load(folder)
    counts = Counter(tag for page in family(name).train for tag in page.tags)
    return tagger.configured(tag_shares=shares_of(counts, tagger.config.tags))


def _trained(name: str) -> Tagger:
    data = family(name)
    spec = data.spec
    tags = tag_set(labels_of(tag for page in data.train for tag in page.tags))
    tagger = Tagger.from_pretrained(spec.backbone, tags, spec.seed, task=TASKS[spec.data.task])

    def examples(rule: str) -> Examples:
        return Examples.of(tagger.processor.encode_labelled(page, rule) for page in data.train)

    examples = InTwoOrders(examples("given"), examples("geometric"), spec.source.geometric_share)
    method = Supervised(tagger, spec.source)
    trainer = Trainer(
        method, examples, seed=spec.seed, context=DistributedContext(), token_budget=4096
    )
    while not trainer.finished:
        trainer.train_epoch()
    return tagger


if __name__ == "__main__":
    tune_process(threads=1)
    for one in sys.argv[1:] or SHIFTS:
        source_model(one)
