"""Bringing the server up: on a private Ray for as long as the command runs, or on a cluster."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doctta_platform.cluster.session import Session, environment, local_node, ray_session
from doctta_platform.cluster.submission import is_jobs_address, ray_jobs
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.serving.http.gateway import Site
from doctta_platform.serving.http.listener import listening_socket
from doctta_platform.serving.sizing import size
from doctta_platform.specs.serving import ServeSettings

# Each request is then handed between fewer threads. Our handlers never block their loop.
_QUICKER = {
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "0",
    # Nothing reads a private Ray's own metrics, which would wake each process ten times a second.
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "10000",
    "REPORTER_UPDATE_INTERVAL_MS": "60000",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
}


@contextmanager
def served_here(store: StorePath, settings: ServeSettings, log: Path) -> Iterator[None]:
    size(settings, [local_node()], private=True)
    listening_socket(settings).close()
    operators = dict(os.environ)
    with environment(_QUICKER), ray_session(None, log) as session:
        _deploy(store, settings, session, operators)
        yield


def serve_on(address: str, store: StorePath, settings: ServeSettings | None) -> None:
    """Returns once it answers. Without settings, it takes the server down."""
    if is_jobs_address(address):
        wanted = settings.model_dump_json() if settings else "null"
        with ray_jobs(address) as jobs:
            jobs.run(
                f"serve.{uuid.uuid4().hex[:8]}", ["serve", f"--store={store}", f"--as={wanted}"]
            )
        return
    with scratch_folder() as folder, ray_session(address, folder / "ray.log") as session:
        from doctta_platform.serving.deployments import withdraw

        if settings:
            _deploy(store, settings, session, None)
        else:
            withdraw()


def _deploy(
    store: StorePath, settings: ServeSettings, session: Session, operators: dict[str, str] | None
) -> None:
    from doctta_platform.serving.deployments import deploy

    nodes, private = session.nodes(), operators is not None
    sizing = size(settings, nodes, private)
    preset = "gpu" if any(node.gpus for node in nodes) else "laptop"
    jobs_address = None if private else session.jobs_api or "auto"
    try:
        deploy(Site(store, settings, sizing.capacity, preset, jobs_address, operators), sizing)
    except RuntimeError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise JobFailedError(f"the server could not start: {cause}") from None
