"""Workers on made-up forms, without Ray."""

import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.shards import UNLABELLED_COLUMNS, read_rows, write_shards
from doctta_platform.documents.tags import tag_set
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.training.work_items import TrainSource
from doctta_platform.training.worker import Worker
from support.forms import make_form, write_form

TAGS = tag_set(["header", "question", "answer"])


def pages(count, lines=3, first=0):
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(first, first + count)
        files = (write_form(Path(folder, f"{s:05d}.json"), make_form(s, lines)) for s in seeds)
        return [read_funsd(file, BoxRepairs()) for file in files]


def rows_of(documents, columns=None):
    with tempfile.TemporaryDirectory() as folder:
        write_shards(documents, Path(folder))
        return list(read_rows(sorted(Path(folder).iterdir()), columns))


def make_worker(target=None, context=None, token_budget=4096, **options):
    rows = {
        "train": rows_of(pages(16, lines=6, first=100)),
        "validation": rows_of(pages(5, lines=6, first=200)),
        "target": rows_of(target or pages(10), UNLABELLED_COLUMNS),
    }
    return Worker(rows.__getitem__, context or DistributedContext(), token_budget, **options)


def train_source(folder, backbone):
    settings = SourceSettings(epochs=3, batch_size=2, learning_rate=2e-3)
    run = RunFolder(folder)
    make_worker().run(TrainSource(run, backbone, TAGS, settings, seed=0))
    return run.model


def weights(model_folder):
    """All of a stored model's weights as one vector."""
    tensors = load_file(model_folder / "model.safetensors")
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])
