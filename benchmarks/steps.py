"""Training throughput: our loop beside the two plain ones, taking turns."""

import time
from itertools import islice
from math import hypot
from statistics import mean, stdev

import torch
from torch.utils.data import DataLoader

import plain
from doctta_platform.data.splits import Splits
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.hardware import tune_process
from doctta_platform.inference.forward import count_matches
from doctta_platform.methods.registry import make_method
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.training.datasets import Examples
from doctta_platform.training.loop import Trainer
from workload import Workload, own_process

SEEDS = (0, 1, 2)
SOURCE_PAGES = 40


def measure_steps(workload: Workload) -> dict[str, object]:
    # One epoch a seed, at the middle of the default search space.
    params = {"epochs": 1, "batch_size": 8, "learning_rate": 2.5e-5, "diversity_weight": 0.1}
    adapt = workload.spec.trial_settings(params)
    source = workload.spec.source.model_copy(update={"epochs": 1})
    runs = {"ours": [], "dynamic": [], "padded": []}
    with own_process() as ours, own_process() as theirs:
        ours.submit(tune_process, torch.get_num_threads()).result()
        peaks = []
        for seed in SEEDS:
            peaks.append(ours.submit(matmul_peak).result())
            runs["ours"].append(ours.submit(run_ours, workload, adapt, seed).result())
            runs["dynamic"].append(theirs.submit(run_plain, workload, adapt, seed, None).result())
        runs["padded"].append(theirs.submit(run_plain, workload, adapt, 0, 512).result())
        source_ours = ours.submit(run_ours, workload, source, 0).result()["pages_a_second"]
        source_plain = theirs.submit(run_plain, workload, source, 0, None).result()
        flops = ours.submit(flops_a_page, workload, adapt).result()

    speed = {side: mean(run["pages_a_second"] for run in runs[side]) for side in runs}
    f1 = {side: [run["f1"] for run in runs[side]] for side in runs}
    difference = mean(f1["ours"]) - mean(f1["dynamic"])
    deviations = {side: stdev(f1[side]) for side in ("ours", "dynamic")}
    standard_error = hypot(*deviations.values()) / len(SEEDS) ** 0.5
    return {
        "f1_holds": difference >= -2 * standard_error,
        "step_vs_dynamic": speed["ours"] / speed["dynamic"],
        "step_vs_padded": speed["ours"] / speed["padded"],
        "source_step_vs_dynamic": source_ours / source_plain["pages_a_second"],
        "share_of_peak": speed["ours"] * flops / max(peaks),
        "steps": {
            "pages_a_second": speed,
            "source_pages_a_second": {
                "ours": source_ours,
                "dynamic": source_plain["pages_a_second"],
            },
            "peak_gflops": max(peaks) / 1e9,
            "gflop_a_page": flops / 1e9,
            "runs": runs,
            "f1_difference": difference,
            "f1_seed_deviation": deviations,
        },
    }


def run_ours(workload: Workload, settings: DocTTASettings | SourceSettings, seed: int) -> dict:
    tagger, pages = Tagger.load(workload.source_model), _pages(workload, settings)
    started = time.perf_counter()
    our_trainer(tagger, pages, settings, seed).train_epoch()
    return _result(workload, tagger, len(pages) / (time.perf_counter() - started))


def run_plain(
    workload: Workload, settings: DocTTASettings | SourceSettings, seed: int, pad_to: int | None
) -> dict:
    model, pages = plain.PlainModel(workload.source_model), _pages(workload, settings)
    torch.manual_seed(seed)
    started = time.perf_counter()
    optimiser = plain.make_optimiser(model, settings)
    for batch in DataLoader(pages, settings.batch_size, shuffle=True, collate_fn=list):
        windows = [w for page in batch for w in _encode(model.tagger, page, settings).windows]
        plain.train_step(model, optimiser, windows, settings, pad_to)
    speed = len(pages) / (time.perf_counter() - started)
    return _result(workload, model.as_tagger(), speed)


def matmul_peak() -> float:
    """The best of many large float32 products, in operations a second."""
    side = 2048
    left, right, out = torch.randn(3, side, side)
    seconds = []
    for _ in range(15):
        started = time.perf_counter()
        torch.mm(left, right, out=out)
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)


def flops_a_page(workload: Workload, settings: DocTTASettings) -> float:
    """The matrix products of an epoch, counted by torch. Fused attention's are left out."""
    pages = _pages(workload, settings)
    trainer = our_trainer(Tagger.load(workload.source_model), pages, settings, seed=0)
    with torch.profiler.profile(with_flops=True) as profile:
        trainer.train_epoch()
    products = (event.flops for event in profile.key_averages() if event.key.endswith("mm"))
    return sum(products) / len(pages)


def _pages(workload: Workload, settings: DocTTASettings | SourceSettings) -> list:
    if isinstance(settings, DocTTASettings):
        return list(workload.splits.target.labelled_documents())
    return list(islice(workload.splits.train.labelled_documents(), SOURCE_PAGES))


def _encode(tagger: Tagger, page: LabelledDocument, settings: DocTTASettings | SourceSettings):
    if isinstance(settings, DocTTASettings):
        return tagger.processor.encode(page.document)
    return tagger.processor.encode_labelled(page)


def our_trainer(
    tagger: Tagger, pages: list, settings: DocTTASettings | SourceSettings, seed: int
) -> Trainer:
    examples = Examples.of(_encode(tagger, page, settings) for page in pages)
    method = make_method(tagger, settings)
    return Trainer(method, examples, seed=seed, context=DistributedContext(), token_budget=4096)


def target_f1(tagger: Tagger, splits: Splits) -> float:
    return count_matches(tagger, splits.target.labelled_documents(), DistributedContext()).score


def _result(workload: Workload, tagger: Tagger, pages_a_second: float) -> dict:
    return {"pages_a_second": pages_a_second, "f1": target_f1(tagger, workload.splits)}
