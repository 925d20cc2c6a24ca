"""Fitting a job to the hardware before asking Ray, which would otherwise wait for ever."""

from collections.abc import Sequence
from dataclasses import dataclass

from doctta_platform.errors import UserError, number_of
from doctta_platform.specs.job import ResourceSettings


@dataclass(frozen=True)
class Node:
    """One machine, which need not be up yet."""

    cpus: float
    gpus: float = 0
    busy_cpus: float = 0


@dataclass(frozen=True)
class Placement:
    groups: int
    """Trials that run at once, each on its own group of workers."""
    workers: int
    """In each worker group."""
    threads: int
    """For each worker."""
    gpus: float
    """For each worker."""

    @property
    def gpus_a_trial(self) -> float:
        return self.workers * self.gpus

    def __str__(self) -> str:
        each = f"{self.gpus:.2g} GPU" if self.gpus else number_of(self.threads, "thread")
        trials, workers = number_of(self.groups, "trial"), number_of(self.workers, "worker")
        return f"{trials} at once, on {workers} with {each} each"


def on_this_node() -> dict[str, str]:
    """Ray's selector for work that must stay here, such as what steers a job."""
    import ray

    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def place(
    wanted: ResourceSettings, trials: int, pages: int, nodes: Sequence[Node], alone: bool = True
) -> Placement:
    """Run fewer trials at once, or fewer workers than there are pages, rather than wait.

    A tenant that is not `alone` leaves half of each node's free CPUs to the others.
    """
    workers = min(wanted.workers_per_trial, pages)
    use_gpus = any(node.gpus >= 1 for node in nodes)
    if use_gpus:
        if workers > 1 and wanted.trials_per_gpu > 1:
            raise UserError("resources: trials_per_gpu above 1 needs workers_per_trial of 1")
        nodes = [node for node in nodes if node.gpus >= 1]
        slots = [min(int(node.gpus) * wanted.trials_per_gpu, int(node.cpus)) for node in nodes]
    else:
        slots = [int(node.cpus) for node in nodes]
    if workers > sum(slots):
        cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
        each, free = ("1 CPU", f"{cpus:g} CPUs")
        if use_gpus:
            each, free = ("(1 CPU + 1 GPU)", f"{cpus:g} CPUs and {gpus:g} GPUs")
        raise UserError(
            f"a trial needs {workers} workers x {each}, but only {free} can be had;"
            " lower resources.workers_per_trial"
        )

    at_once = wanted.concurrent_trials or (trials if use_gpus else 1)
    groups = min(at_once, trials, sum(slots) // workers)

    def usable(node: Node) -> int:
        return int(node.cpus if use_gpus else (node.cpus - node.busy_cpus) / (1 if alone else 2))

    def fits(threads: int) -> bool:
        room = (min(most, usable(node) // threads) for node, most in zip(nodes, slots, strict=True))
        return sum(room) >= groups * workers

    most_useful = 4 if use_gpus else 16
    threads = max(filter(fits, range(1, most_useful + 1)), default=1)
    # Rounded down, or three thirds would not fit one GPU.
    share = int(1000 / wanted.trials_per_gpu) / 1000 if use_gpus else 0
    return Placement(groups, workers, threads, share)
