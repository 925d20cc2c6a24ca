"""A Ray cluster on loopback. Each node is a process group with a home and folders of its own."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import doctta_platform
from support.s3 import free_ports

_IMPORTED_FROM = os.pathsep.join(
    str(Path(file).parents[1]) for file in (__file__, doctta_platform.__file__)
)
_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_worker_niceness": "0",
    "HF_HUB_OFFLINE": "1",
}


@dataclass
class Node:
    folder: Path

    def processes(self):
        """By their home, since Ray gives some of them a process group of their own."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = Path(process.cwd()).is_relative_to(self.folder)
                if is_ours or process.environ().get("HOME") == str(self.folder):
                    found.append(process)
        return found

    def trainers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * process.name().startswith("ray::RayTrainW")
        return found

    def kill(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.1)


@dataclass
class Cluster:
    url: str
    environment: dict[str, str]
    """What a client needs."""
    head: Node
    workers: list[Node]


@contextmanager
def cluster(environment, worker_cpus):
    gcs_port, jobs_port = free_ports(2)
    environment = environment | _SETTINGS | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with ExitStack() as stack:
        # Ray's sockets lie under it, and a socket's path must be short.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))

        def start(name, cpus, tries=4):
            (folder := root / name).mkdir(exist_ok=True)
            # Without it, a starting head asks three clouds' metadata addresses where it is.
            (folder / "ray_bootstrap_config.yaml").write_text("{}")
            own = {"HOME": str(folder), "TMPDIR": str(folder), "RAY_TMPDIR": str(folder)}
            inherited = {k: v for k, v in os.environ.items() if not k.startswith("DOCTTA_")}
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, *map(str, (cpus, gcs_port, jobs_port))],
                env=inherited | environment | own | {"PYTHONPATH": _IMPORTED_FROM},
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((folder / "node.log").open("w")),
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback((node := Node(folder)).kill)
            if b"up\n" in process.stdout:
                return node
            # Ray gives a node 30 s, which a busy machine can miss.
            assert tries > 1, (folder / "node.log").read_text()
            node.kill()
            return start(name, cpus, tries - 1)

        head = start("h", 0)
        workers = [start(f"w{number}", cpus) for number, cpus in enumerate(worker_cpus)]
        yield Cluster(f"http://127.0.0.1:{jobs_port}", environment, head, workers)


def _be_node(cpus, gcs_port, jobs_port):
    """What `ray start` does, which refuses to join a cluster on loopback."""
    from ray._private.node import Node as RayNode
    from ray._private.parameter import RayParams

    head = {"gcs_server_port": gcs_port, "dashboard_port": jobs_port, "include_dashboard": True}
    settings = RayParams(
        num_cpus=cpus,
        num_gpus=0,
        node_ip_address="127.0.0.1",
        temp_dir=str(Path.cwd()),
        object_store_memory=300 * 2**20,
        dashboard_agent_listen_port=0,
        min_worker_port=0,
        max_worker_port=0,
        **({"gcs_address": f"127.0.0.1:{gcs_port}"} if cpus else head),
    )
    node = RayNode(settings, head=not cpus, shutdown_at_exit=True, spawn_reaper=True)
    print("up", flush=True)
    signal.pause()
    return node


if __name__ == "__main__":
    _be_node(*map(int, sys.argv[1:]))
