"""A method's run, watched epoch by epoch, on one worker or as one of two."""

import copy
import pickle
from dataclasses import dataclass, field

import torch

from doctta_platform.cluster.loopback import join_on_loopback
from doctta_platform.documents.shards import read_rows
from doctta_platform.methods.registry import make_method
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.training.loop import Trainer
from doctta_platform.training.shared_target import SharedTarget
from doctta_platform.training.worker_data import WorkerData

_TWO_EPOCHS = ["adapt.epochs=2", "adapt.learning_rate=1e-3"]
_STAGED = [*_TWO_EPOCHS, "adapt.stages=2", "adapt.reliable_under=0.1", "adapt.schedule=linear"]
CASES = {
    "bn": ("funsd", "bn"),
    "tent": ("funsd", "tent", *_TWO_EPOCHS),
    "shot": ("funsd", "shot", *_TWO_EPOCHS, "backbone.bottleneck=768"),
    "shot-uda": ("funsd", "shot-uda", *_TWO_EPOCHS),
    "adacontrast": ("funsd", "adacontrast", *_TWO_EPOCHS, "adapt.memory_size=100"),
    "dann": ("docvqa", "dann", *_TWO_EPOCHS),
    "cdan": ("funsd", "cdan", *_TWO_EPOCHS),
    "docuda": ("funsd", "docuda", *_TWO_EPOCHS),
    "doctta": ("docvqa", "doctta", *_TWO_EPOCHS, "adapt.diversity_weight=1"),
    "steady": ("funsd", "steady", *_TWO_EPOCHS),
    "steady on questions": ("docvqa", "steady", *_TWO_EPOCHS),
    "self-adapter": ("funsd", "self-adapter", *_STAGED),
    "sloughing": ("funsd", "sloughing", *_STAGED, "adapt.sloughs=2", "adapt.slough_under=0.05"),
    "sct": ("funsd", "sct", *_TWO_EPOCHS, "adapt.reliable_under=0.005", "adapt.learning_rate=0.02"),
}


@dataclass
class Trace:
    source: dict
    final: dict = None
    at_first_step: list = field(default_factory=list)
    """For each epoch, the weights that its first step starts from."""
    after_epoch: list = field(default_factory=list)
    buffers: list = field(default_factory=list)
    """What each epoch trained on."""
    epochs: list = field(default_factory=list)

    def moved(self):
        return {
            name for name in self.source if not torch.equal(self.source[name], self.final[name])
        }


def trace(bench, case, context):
    plan = bench.plan(*CASES[case])
    tagger, shards = Tagger.load(bench.source(plan)), plan.splits.by_name()
    data = WorkerData(lambda split: read_rows(shards[split].shards))
    target = data.examples(tagger, "target")
    source = data.examples(tagger, "train") if plan.spec.adapt.sees_source else None

    def weights():
        return copy.deepcopy(tagger.network.state_dict())

    seen = Trace(weights())
    torch.manual_seed(0)
    method = make_method(tagger, plan.spec.adapt)
    with torch.no_grad():
        method.start(SharedTarget(target, tagger.network, context))
    if method.stages():
        trainer = Trainer(method, target, seed=0, context=context, token_budget=100, source=source)
        take = trainer._take

        def take_watched(*step):
            if len(seen.at_first_step) == len(trainer.epochs):
                seen.at_first_step.append(weights())
                seen.buffers.append(copy.deepcopy(method.buffers))
            return take(*step)

        trainer._take = take_watched
        while not trainer.finished:
            trainer.train_epoch()
            seen.after_epoch.append(weights())
        seen.epochs = trainer.epochs
    seen.final = weights()
    return seen


def trace_as_one_of_two(rank, bench, folder):
    torch.set_num_threads(1)
    join_on_loopback("gloo", (folder / "rendezvous").as_uri(), rank, 2)
    traces = {case: trace(bench, case, DistributedContext(rank, 2)) for case in CASES}
    (folder / f"traces-{rank}").write_bytes(pickle.dumps(traces))
    torch.distributed.destroy_process_group()
