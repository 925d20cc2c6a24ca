"""A torch process group for one machine that listens on loopback alone.

Ray's default meets through torch's TCP store, which listens on every interface.
"""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import torch.distributed
from ray.train.backend import Backend
from ray.train.torch import TorchConfig


@dataclass
class LoopbackTorchConfig(TorchConfig):
    rendezvous: Path = Path()
    """A file, not yet there, through which the workers find each other."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _LoopbackBackend


class _LoopbackBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        backend = "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo"
        size, url = len(worker_group), backend_config.rendezvous.as_uri()
        joining = [
            worker_group.execute_single_async(rank, join_on_loopback, backend, url, rank, size)
            for rank in range(size)
        ]
        ray.get(joining)


def join_on_loopback(backend: str, url: str, rank: int, size: int) -> None:
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = loopback
    torch.distributed.init_process_group(backend, init_method=url, rank=rank, world_size=size)
