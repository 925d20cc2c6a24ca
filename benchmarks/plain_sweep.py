"""The baseline sweep, nested in the usual way: each Tune trial starts a Train run of its own.

A trial does what ours does: adapt, score the validation split, tag the target, save the weights.
Its worker gets every core, where Ray Train's default is one.
"""

import json
import os
import tempfile
import time
from pathlib import Path

from doctta_platform.cluster.session import local_node, ray_session
from doctta_platform.data.splits import Splits
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.search import Params


def plain_sweep(
    spec: JobSpec, splits: Splits, source_model: Path, points: list[Params], folder: Path
) -> list[dict]:
    """Run exactly these settings, one at a time. Returns each trial's metrics."""
    cores = int(local_node().cpus)
    # Room for the trial's driver and for Ray Data, without which the nesting waits for ever.
    os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps({"CPU": 2 * cores + 1})
    # Ray's processes import the baseline from this folder.
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    with ray_session(None, folder / "plain.log") as session:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        shards = {"target": splits.target.shards, "validation": splits.validation.shards}
        driver = tune.with_parameters(
            train_one_trial, job=(spec, source_model, shards, cores, session.scratch)
        )
        results = tune.Tuner(
            driver,
            param_space={key: tune.choice([point[key] for point in points]) for key in points[0]},
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(points_to_evaluate=points),
                metric="objective",
                mode="max",
                num_samples=len(points),
                max_concurrent_trials=1,
            ),
            run_config=tune.RunConfig(storage_path=str(session.scratch), verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]
    keys = ("objective", "target", "ended")
    return [{key: result.metrics[key] for key in keys} for result in results]


def train_one_trial(params: Params, job: tuple) -> None:
    import ray.data
    from ray import tune
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    from doctta_platform.cluster.loopback import LoopbackTorchConfig

    spec, source_model, shards, cores, scratch = job
    name = f"train-{tune.get_context().get_trial_id()}"
    TorchTrainer(
        train_loop,
        train_loop_config={"settings": spec.trial_settings(params), "model": source_model},
        torch_config=LoopbackTorchConfig(rendezvous=scratch / f"{name}.rendezvous"),
        scaling_config=ScalingConfig(num_workers=1, resources_per_worker={"CPU": cores}),
        run_config=RunConfig(
            name=name, storage_path=str(scratch), callbacks=[TuneReportCallback()]
        ),
        datasets={s: ray.data.read_parquet(list(map(str, files))) for s, files in shards.items()},
    ).fit()


def train_loop(config: dict) -> None:
    import ray.train
    import torch

    import plain
    from doctta_platform.documents.shards import document_from, labelled_from
    from doctta_platform.inference.forward import count_matches
    from doctta_platform.models.distributed import DistributedContext

    def batches(split: str, size: int, **options):
        shard = ray.train.get_dataset_shard(split)
        for table in shard.iter_batches(batch_size=size, batch_format="pyarrow", **options):
            yield table.to_pylist()

    settings, model = config["settings"], plain.PlainModel(config["model"])
    encoder, optimiser = model.tagger.processor, plain.make_optimiser(model, settings)
    torch.manual_seed(0)
    for epoch in range(settings.epochs):
        shuffle = {"local_shuffle_buffer_size": 256, "local_shuffle_seed": epoch}
        for rows in batches("target", settings.batch_size, **shuffle):
            windows = [w for row in rows for w in encoder.encode(document_from(row)).windows]
            plain.train_step(model, optimiser, windows, settings)

    tagger = model.as_tagger()

    def f1(split: str) -> float:
        pages = (labelled_from(row) for rows in batches(split, 8) for row in rows)
        return count_matches(tagger, pages, DistributedContext()).score

    metrics = {"objective": f1("validation"), "target": f1("target")}
    with tempfile.TemporaryDirectory() as folder:
        tagger.save(Path(folder))
        checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report(metrics | {"ended": time.time()}, checkpoint)
