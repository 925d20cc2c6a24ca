"""Check the CUDA path against the CPU's results, and time it. Needs neither Ray nor a network.

    python benchmarks/check_gpu.py

Prints JSON, and exits with 1 if a check fails. `--device cpu` tries the script itself.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from doctta_platform import Workspace
from doctta_platform.inference.forward import predict
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.messages import PredictRequest, Served
from doctta_platform.serving.replica.engine import Engine
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.datasets import Examples
from doctta_platform.training.loop import Trainer
from doctta_platform.training.worker_data import spool_documents
from synthetic import random_pages, write_random_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.encoders import write_tiny_encoder
from support.invoices import NEW, OWN, add_invoices

CHECKED = DocTTASettings(entropy_threshold=2)
# The largest relative error of the logits, the loss and each part's gradient.
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.1}
LEAST_VALUE_F1, LEAST_SHARE_ALIKE = 80, 0.95
FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--pages", type=int, default=512)
    parser.add_argument("--no-jobs", action="store_true", help="leave out train, adapt and serving")
    arguments = parser.parse_args()
    device = arguments.device
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("this torch sees no GPU")
    if device.type == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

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
    jobs = None
    if not arguments.no_jobs:
        with tempfile.TemporaryDirectory() as folder:
            jobs = invoices(Path(folder), device)
        passed &= min(jobs["value_f1"].values()) >= LEAST_VALUE_F1
        passed &= jobs["served_as_on_the_cpu"] >= LEAST_SHARE_ALIKE

    speeds = {size: pages_a_second(tagger, device, size, arguments.pages) for size in (4, 16, 64)}
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    result = {"device": name, "passed": passed, "errors": errors, "invoices": jobs}
    print(json.dumps(result | {"pages_a_second_by_batch": speeds}, indent=1))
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


def invoices(folder: Path, device: torch.device) -> dict:
    """A tiny model learns fields and a table, and then a new template as an adapter."""
    workspace = Workspace(folder / "store", address="local")
    add_invoices(workspace, folder, "invoices", OWN, range(30))
    add_invoices(workspace, folder, "new", NEW, range(200, 225))
    encoder = str(write_tiny_encoder(folder / "encoder"))
    backbone = {"encoder": encoder, "window_tokens": 256, "window_overlap": 16}
    source = {"epochs": 6, "batch_size": 2, "learning_rate": 4e-3}
    trained = workspace.train(
        "invoices", preset="laptop", settings={"backbone": backbone, "source": source}
    )
    adapt = {"learning_rate": 4e-3, "new_layer_boost": 1, "adapter_rank": 8}
    workspace.adapt(
        "invoices", "new", method="templates", preset="laptop", settings={"adapt": adapt}
    )
    adapted = workspace.evaluate("invoices", "new", version=2).values

    tenant = Tenant(folder / "store", "default")
    served = Served.of(tenant.name, tenant.models.existing("invoices"), 2)
    inputs = list(served.predictor.stored(tenant.datasets.existing("new"), (), images=False))

    async def values_served(on_gpu: bool) -> set[tuple]:
        answer = await Engine(ServeSettings(), 1, on_gpu).answer(PredictRequest(served, inputs))
        return {
            (result["document"], row, name, cell["raw"])
            for result in map(json.loads, answer.results)
            for row, cells in enumerate([result["fields"], *result["tables"]["items"]])
            for name, cell in cells.items()
            if cell
        }

    here, on_cpu = (asyncio.run(values_served(one)) for one in (device.type == "cuda", False))
    return {
        "value_f1": {
            "source": trained.values.f1,
            "new template": adapted.f1,
            "its table": adapted.fields["items"].f1,
        },
        "served_as_on_the_cpu": len(here & on_cpu) / len(here | on_cpu),
    }


def pages_a_second(source: Tagger, device: torch.device, batch_size: int, pages: int) -> dict:
    tagger = source.copy_to(device)
    settings = DocTTASettings(batch_size=batch_size, entropy_threshold=2)
    spool = spool_documents(tagger.processor.encode(page.document) for page in random_pages(pages))
    options = {"seed": 0, "context": DistributedContext(device=device), "token_budget": 8192}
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
