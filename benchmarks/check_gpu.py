"""Check the CUDA path against the CPU's results, and time it. Needs neither Ray nor a network.

    python benchmarks/check_gpu.py

Prints JSON, and exits with 1 if a check fails. `--device cpu` tries the script itself.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from doctta_platform.inference.forward import predict
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.training.datasets import Examples
from doctta_platform.training.loop import Trainer
from doctta_platform.training.worker_data import spool_documents
from synthetic import random_pages, write_random_model

CHECKED = DocTTASettings(entropy_threshold=2)
# The largest relative error of the logits, the loss and each part's gradient.
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.1}
FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--pages", type=int, default=512)
    arguments = parser.parse_args()
    device = arguments.device
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("this torch sees no GPU")

    with tempfile.TemporaryDirectory() as folder:
        sizes = (arguments.width, arguments.layers, 30_000)
        tagger = Tagger.load(write_random_model(Path(folder, "model"), *sizes))

    expected = one_step(tagger.copy_to(torch.device("cpu")), nullcontext())
    errors = {}
    for precision in TOLERANCES:
        autocast = torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")
        # Attention raises here, instead of falling back, if no fused kernel takes our bias.
        with sdpa_kernel(FUSED):
            found = one_step(tagger.copy_to(device), autocast)
        errors[precision] = {
            name: ((found[name] - value).norm() / value.norm()).item()
            for name, value in expected.items()
        }
    passed = all(error < TOLERANCES[key] for key in errors for error in errors[key].values())

    speeds = {size: pages_a_second(tagger, device, size, arguments.pages) for size in (4, 16, 64)}
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    result = {"device": name, "passed": passed, "errors": errors, "pages_a_second_by_batch": speeds}
    print(json.dumps(result, indent=1))
    return 0 if passed else 1


def one_step(tagger: Tagger, autocast: torch.autocast) -> dict[str, torch.Tensor]:
    windows = [
        w for page in random_pages(6) for w in tagger.processor.encode(page.document).windows
    ]
    method = DocTTA(tagger, CHECKED)
    with torch.no_grad():
        prepared = method.prepare(windows, [np.random.default_rng(n) for n in range(len(windows))])
    # A random model's best tag is a near tie that rounding would flip, so the labels are fixed.
    prepared = replace(prepared, tag_ids=prepared.batch.first_tokens % 3)
    with autocast:
        logits = tagger.network(prepared.batch)
    loss = method.loss(logits, prepared, total=lambda local: local).value
    loss.backward()
    results = {"logits": logits.tags, "loss": loss}
    for name, part in tagger.network.named_children():
        results[f"{name} gradient"] = torch.cat([w.grad.flatten() for w in part.parameters()])
    return {name: value.detach().cpu().double() for name, value in results.items()}


def pages_a_second(source: Tagger, device: torch.device, batch_size: int, pages: int) -> dict:
    tagger = source.copy_to(device)
    settings = DocTTASettings(batch_size=batch_size, entropy_threshold=2)
    spool = spool_documents(tagger.processor.encode(page.document) for page in random_pages(pages))
    options = {"seed": 0, "context": DistributedContext(device=device), "token_budget": 16384}
    trainer = Trainer(DocTTA(tagger, settings), Examples.of(spool), **options)
    trainer.train_epoch()
    with tempfile.TemporaryDirectory() as folder:
        trainer.save(Path(folder, "checkpoint"))
        trainer.resume(Path(folder, "checkpoint"))
    # Each step reads its loss back, so the clock does not run ahead of the GPU.
    started = time.perf_counter()
    trainer.train_epoch()
    trained = time.perf_counter()
    tagged = sum(1 for _ in predict(tagger, spool, options["context"]))
    return {
        "adapting": pages / (trained - started),
        "predicting": tagged / (time.perf_counter() - trained),
    }


if __name__ == "__main__":
    sys.exit(main())
