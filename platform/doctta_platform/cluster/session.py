"""A connection to Ray: a running cluster, or a private one that leaves nothing behind."""

import logging
import os
import secrets
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, cast

import psutil
from huggingface_hub.constants import HF_HOME

from doctta_platform.cluster.capacity import Node
from doctta_platform.cluster.scaling import Scaling
from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.hardware import local_gpus

RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_COLOR_PREFIX": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_PRIVATE = {
    # Despite its name, this is what makes Ray listen on loopback on any system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # One for the process, as Ray keeps the first token that it reads.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    # By default Ray's workers yield to every other program, and on a busy laptop never start.
    "RAY_worker_niceness": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "AWS_EC2_METADATA_DISABLED": os.environ.get("AWS_EC2_METADATA_DISABLED", "true"),
    "HF_HOME": HF_HOME,
    "HF_HUB_OFFLINE": "1",
}
_MOST_NODES = 1000
_START_TRIES = 4


@dataclass(frozen=True)
class Session:
    scratch: Path
    """For Tune's and Train's own state, which is never read back."""
    jobs_api: str | None

    def could_fit(self, workers: int, cpus: float, gpus: float) -> bool:
        """On the nodes that are up, were they not busy."""
        import ray

        nodes = (one["Resources"] for one in ray.nodes() if one["Alive"])
        room = (
            min(one.get("CPU", 0) // cpus, one.get("GPU", 0) // gpus if gpus else workers)
            for one in nodes
        )
        return bool(sum(room) >= workers)

    def scaling(self) -> Scaling:
        from doctta_platform.cluster import compat

        return compat.scaling()

    def nodes(self) -> list[Node]:
        """Those that are up, and those that the autoscaler may add."""
        import ray

        from doctta_platform.cluster import compat

        free = compat.free_resources_by_node()
        nodes, running = [], Counter[str]()
        for one in (one for one in ray.nodes() if one["Alive"]):
            cpus, gpus = (one["Resources"].get(name, 0) for name in ("CPU", "GPU"))
            nodes.append(Node(cpus, gpus, cpus - free.get(one["NodeID"], {}).get("CPU", 0)))
            running[one["Labels"].get("ray.io/node-group", "")] += 1
        for group in compat.autoscaler_node_groups():
            most = _MOST_NODES if group.max_count < 0 else min(group.max_count, _MOST_NODES)
            node = Node(group.resources.get("CPU", 0), group.resources.get("GPU", 0))
            nodes += [node] * (most - running[group.name])
        return nodes


def local_node() -> Node:
    from loky import cpu_count

    # It knows a container's quota, and which cores this process is pinned to.
    return Node(cpu_count(), local_gpus())


@contextmanager
def ray_session(address: str | None, log: Path) -> Iterator[Session]:
    """While it is open, whatever Ray prints goes to `log`."""
    with ExitStack() as stack:
        stream = stack.enter_context(log.open("a", buffering=1, encoding="utf-8"))
        stack.callback(_send_ray_logs_to, sys.stderr)
        _send_ray_logs_to(stream)
        stack.enter_context(redirect_stdout(stream))
        stack.enter_context(redirect_stderr(stream))
        stack.enter_context(environment(RAY_SETTINGS))
        # Ray puts sockets here, and a socket's path may have only about 100 characters.
        scratch = stack.enter_context(scratch_folder(os.environ.get("RAY_TMPDIR", "/tmp")))
        import ray

        from doctta_platform.cluster import compat

        if not ray.is_initialized():
            stack.enter_context(_connected(address) if address else _private_ray(scratch))
        dashboard = compat.dashboard_address()
        yield Session(scratch, f"http://{dashboard}" if dashboard else None)


def _send_ray_logs_to(stream: TextIO) -> None:
    """Ray's log handlers hold on to whatever stderr was when each was made."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] == "ray":
            for handler in logging.getLogger(name).handlers:
                if type(handler).__name__ in ("PlainRayHandler", "StreamHandler"):
                    cast("logging.StreamHandler[TextIO]", handler).stream = stream


@contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray

    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UserError(f"cannot use Ray at {address}: {str(error).splitlines()[0]}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_ray(scratch: Path) -> Iterator[None]:
    import ray

    from doctta_platform.cluster import compat

    # A starting head node asks three clouds' metadata addresses where it is, unless its home
    # holds this file. Ray has no switch for that.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    (scratch / ".aws").symlink_to(Path.home() / ".aws")
    others = set(psutil.Process().children(recursive=True))

    def shut_down() -> None:
        started = set(psutil.Process().children(recursive=True)) - others
        try:
            ray.shutdown()
        finally:
            _end(started)

    with environment(_PRIVATE), compat.on_loopback():
        try:
            # Ray gives its own processes 15 s, with no setting for more. On a busy machine or a
            # cold disk they can miss that; a later try finds their files in the cache.
            for tries_left in reversed(range(_START_TRIES)):
                try:
                    _start(scratch)
                    break
                except Exception as error:  # Ray raises the bare class.
                    traceback.print_exc()
                    shut_down()
                    if not tries_left:
                        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
                        raise JobFailedError(
                            f"Ray did not start in {_START_TRIES} tries ({cause}); the machine may"
                            " be overloaded or short of memory"
                        ) from None
            yield
        finally:
            shut_down()


def _start(scratch: Path) -> None:
    from doctta_platform.cluster import compat

    node = local_node()
    with environment({"HOME": str(scratch)}):
        compat.start_local_ray(
            scratch,
            num_cpus=int(node.cpus),
            num_gpus=int(node.gpus),
            include_dashboard=False,
            logging_level=logging.WARNING,
        )


def _end(processes: set[psutil.Process]) -> None:
    """A worker in the middle of a step can outlive Ray's own shutdown."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=2)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
