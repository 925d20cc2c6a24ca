"""Fitting the model replicas to the hardware."""

from collections.abc import Sequence
from dataclasses import dataclass

from doctta_platform.cluster.capacity import Node
from doctta_platform.errors import UserError
from doctta_platform.specs.serving import ServeSettings

_MOST_THREADS, _USUAL_MOST_REPLICAS = 4, 8


@dataclass(frozen=True)
class Sizing:
    most_replicas: int
    threads: int
    cpus: int
    """This and the GPUs are what each replica books."""
    gpus: float

    @property
    def usual_requests(self) -> int:
        """Of one replica. With more than this, another is added."""
        return 32 if self.gpus else 8

    @property
    def busy_requests(self) -> int:
        """These keep one replica busy. A model with more is spread over several."""
        return 16 if self.gpus else 2 * self.threads

    @property
    def capacity(self) -> int:
        return 96 + 4 * self.usual_requests * self.most_replicas


def size(settings: ServeSettings, nodes: Sequence[Node], private: bool) -> Sizing:
    """On a private Ray nothing else runs, so no CPU is booked."""
    gpus = float(any(node.gpus for node in nodes)) if settings.gpus is None else settings.gpus
    if gpus:
        nodes = [node for node in nodes if node.gpus]
    wanted = settings.max_replicas or settings.min_replicas

    def fitting(threads: int) -> int:
        by_gpus = (int(node.gpus / gpus) if gpus else node.cpus for node in nodes)
        return int(sum(map(min, (node.cpus // threads for node in nodes), by_gpus)))

    # Half of a cluster's node is left to jobs.
    largest = max((node.cpus for node in nodes), default=0) / (1 if private else 2)
    choices = range(1, min(int(largest), 2 if gpus else _MOST_THREADS) + 1)
    threads = max((one for one in choices if fitting(one) >= wanted), default=1)
    if fitting(threads) < settings.min_replicas:
        each = f"1 CPU and {gpus:g} GPU" if gpus else "1 CPU"
        raise UserError(
            f"{settings.min_replicas} replicas need {each} each, but only {fitting(1)} fit"
        )
    usual = fitting(threads) if private else fitting(threads) // 2
    most = settings.max_replicas or max(min(usual, _USUAL_MOST_REPLICAS), settings.min_replicas)
    return Sizing(most, threads, 0 if private else threads, gpus)
