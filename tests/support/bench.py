"""Each shipped job on its made-up corpus and a tiny encoder, run by a worker without Ray."""

from dataclasses import dataclass
from pathlib import Path

from doctta_platform.documents.shards import UNLABELLED_COLUMNS, read_rows
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import load_job
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.work_items import Adapt, TrainSource
from doctta_platform.training.worker import Worker
from support.corpora import CORPORA


@dataclass(frozen=True)
class Bench:
    """Everything is made on first use and kept in the folder, so other processes can share it."""

    folder: Path
    encoder: Path

    def overrides(self, job):
        write, sizes = CORPORA[job]
        data = self.folder / job
        if not data.exists():
            write(data)
        backbone = f"{{encoder: {self.encoder}, window_tokens: 64, window_overlap: 16}}"
        source = "{epochs: 4, batch_size: 2, learning_rate: 2e-3, new_layer_boost: 5}"
        return [f"data.folder={data}", *sizes, f"backbone={backbone}", f"source={source}"]

    def plan(self, job, method, *more):
        spec = load_job(job, "laptop", [*self.overrides(job), f"method={method}", *more])
        tenant = Tenant.open(str(self.folder / "store"), "default")
        return plan_job("sweep", spec, tenant, Progress())

    def worker(self, plan, **options):
        """Its `fetched` lists the splits that it has asked for."""
        shards, fetched = plan.demand().shards, []

        def rows(split):
            fetched.append(split)
            return read_rows(shards[split], UNLABELLED_COLUMNS if split == "target" else None)

        worker = Worker(rows, DistributedContext(), token_budget=4096, **options)
        worker.fetched = fetched
        return worker

    def source(self, plan):
        run, spec = RunFolder(self.folder / plan.cell.source_recipe), plan.spec
        if not run.model.exists():
            tags, task = plan.splits.tags(), plan.splits.task
            self.worker(plan).run(TrainSource(run, spec.backbone, tags, spec.source, 0, task=task))
        return run.model

    def order(self, plan, folder):
        return Adapt(RunFolder(folder), self.source(plan), plan.spec.adapt, seed=0)
