"""What the speed benchmarks run on: the FUNSD job with DocTTA, as the baselines have it."""

import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from doctta_platform.api.workspace import Workspace
from doctta_platform.cli.display import LineProgress
from doctta_platform.data.splits import Splits
from doctta_platform.hardware import processor_name
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.loading import load_job
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant

DEFAULT_STORE = str(user_cache_path("doctta-platform") / "benchmark-store")


@dataclass(frozen=True)
class Workload:
    spec: JobSpec
    splits: Splits
    source_model: Path
    source_provenance: Provenance

    @classmethod
    def prepare(cls, store: str, overrides: list[str]) -> "Workload":
        """Trains the source model if the store does not have it."""
        tenant, progress = Tenant.open(store, "default"), LineProgress()
        overrides = ["method=doctta", "select=source-val", *overrides]
        spec = load_job("funsd", "laptop", overrides)
        plan = plan_job("sweep", spec, tenant, progress)
        if plan.stored_source() is None:
            only_source = [*overrides, "search.trials=1", "adapt.epochs=0"]
            Workspace(store, "default", address="local", progress=progress).sweep(
                "funsd", preset="laptop", settings=only_source
            )
        model, source = plan.stored_source()
        return cls(spec, plan.splits, model.verified_folder(source.version), source.provenance)

    def store_with_source(self, folder: Path, **metrics: float) -> Path:
        """A store that holds the source model and nothing else."""
        model = Tenant.open(str(folder), "default").models.named(self.spec.name)
        made = self.source_provenance
        model.publish(self.source_model, replace(made, metrics=made.metrics | metrics))
        return folder


def own_process() -> ProcessPoolExecutor:
    """So that one side's process settings and memory cannot help or hinder the other."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def machine() -> dict[str, object]:
    libraries = {name: version(name) for name in ("torch", "transformers", "ray")}
    return {
        "processor": processor_name(),
        "cores": psutil.cpu_count(),
        "python": platform.python_version(),
        **libraries,
    }
