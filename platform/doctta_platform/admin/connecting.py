"""`connect`: finding a cluster, and remembering it."""

from typing import TYPE_CHECKING

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import whole_file
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.hardware import default_preset
from doctta_platform.specs.connection import Connection, is_cluster_file
from doctta_platform.specs.names import user_path
from doctta_platform.store.tenant import open_store

if TYPE_CHECKING:
    from doctta_platform.cluster.capacity import Node


def connect(target: str, store: str | None, on_head: bool = False) -> Connection:
    """Remembers nothing unless the cluster and its store both answer.

    On the head it asks neither: `ray up` runs it there while Ray is still starting.
    """
    from doctta_platform.cluster.launcher import JOBS_PORT, read_cluster_file

    address, has_gpus = target.strip(), False
    if is_cluster_file(address):
        cluster = read_cluster_file(user_path(address))
        address = f"http://127.0.0.1:{JOBS_PORT}" if on_head else str(cluster.path)
        store, has_gpus = store or cluster.store, cluster.has_gpus
    elif on_head:
        raise UserError("--head takes the cluster's file, not an address")
    elif address.lower() in ("", "local"):
        raise UserError("to run jobs on this machine again, use `disconnect`")
    if not on_head:
        store = store and str(open_store(store))
        has_gpus = any(node.gpus for node in nodes_at(address)) or has_gpus
    connection = Connection(address=address, store=store, preset="gpu" if has_gpus else "laptop")
    with whole_file(Connection.file()) as stream:
        stream.write(connection.model_dump_json(indent=2).encode())
    return connection


def preset_for(address: str | None) -> str:
    """What suits the machines that will train, as far as they are known."""
    saved = Connection.saved() if address else None
    return saved.preset if saved and saved.address == address and saved.preset else default_preset()


def nodes_at(address: str | None) -> "list[Node]":
    from doctta_platform.cluster.capacity import Node
    from doctta_platform.cluster.session import local_node, ray_session
    from doctta_platform.cluster.submission import is_jobs_address, ray_jobs

    if address is None:
        return [local_node()]
    if is_jobs_address(address):
        with ray_jobs(address) as jobs:
            return [Node(one.get("CPU", 0), one.get("GPU", 0)) for one in jobs.nodes()]
    with scratch_folder() as folder, ray_session(address, folder / "ray.log") as session:
        return session.nodes()
