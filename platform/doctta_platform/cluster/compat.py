"""Every use of Ray's private code. These hold us to one release: check each before upgrading."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray

from doctta_platform.cluster.scaling import Scaling
from doctta_platform.specs.serving import is_loopback


def free_resources_by_node() -> dict[str, dict[str, float]]:
    return dict(ray._private.state.state.available_resources_per_node())


def autoscaler_node_groups() -> list[Any]:
    config = ray._private.state.state.get_cluster_config()
    return list(config.node_group_configs) if config else []


def scaling() -> Scaling:
    """Empty where there is no autoscaler."""
    from ray.autoscaler.v2.sdk import get_cluster_status

    try:
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
    except ray.exceptions.RayError as error:
        raise ConnectionError(error) from None
    refusals = (
        (one.failed_ts_s or 0, f"{one.instance_type_name}: {' '.join((one.details or '').split())}")
        for one in status.failed_launches
    )
    nodes = [*status.active_nodes, *status.idle_nodes]
    return Scaling(
        joined=frozenset(one.node_id or "" for one in nodes),
        starting=frozenset(one.instance_id for one in status.pending_nodes),
        refusal=max(refusals, default=None),
    )


def own_placement_groups() -> set[str]:
    """The ids of all that this driver and its workers have made. The public table has no owner."""
    from ray.core.generated.gcs_pb2 import PlacementGroupTableData  # type: ignore[attr-defined]

    table = ray._private.state.state._connect_and_get_accessor().get_placement_group_table()
    job = ray.get_runtime_context().get_job_id()
    groups = map(PlacementGroupTableData.FromString, table)
    return {one.placement_group_id.hex() for one in groups if one.creator_job_id.hex() == job}


def dashboard_address() -> str | None:
    node = ray._private.worker.global_worker.node
    return node.webui_url if node else None


@contextmanager
def on_loopback() -> Iterator[None]:
    """Ray reads this setting's variable when it is imported, which is before we set it."""
    constants = ray._private.ray_constants
    before, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        constants.ENABLE_RAY_CLUSTER = before


def start_local_ray(folder: Path, **options: Any) -> None:
    ray.init("local", _temp_dir=str(folder), **options)


def keep_replica_to_loopback() -> None:
    """Serve opens a port on every interface for each replica, even on a Ray that is on loopback.

    It has no setting for that, and does it right after the replica's constructor.
    """
    from ray.serve._private import replica

    if is_loopback(ray.util.get_node_ip_address()):
        opener = vars(replica)["add_port_to_grpc_server"]
        vars(replica)["add_port_to_grpc_server"] = lambda server, _: opener(server, "127.0.0.1:0")


def checked_cluster_config(config: dict[str, Any]) -> dict[str, Any]:
    """With Ray's defaults filled in, as `ray up` would have it."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(config := prepare_config(config))
    return config


def node_provider(config: dict[str, Any]) -> Any:
    from ray.autoscaler._private.providers import _get_node_provider

    return _get_node_provider(config["provider"], config["cluster_name"])


def aws_key_name(provider: Any, node: str) -> str:
    return str(provider._get_cached_node(node).key_name)
