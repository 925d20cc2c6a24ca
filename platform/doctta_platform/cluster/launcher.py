"""A cluster that `ray up` started: what its file says, and the way to its Jobs API."""

import http.client
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from doctta_platform.errors import UserError
from doctta_platform.specs.names import user_path
from doctta_platform.specs.yaml_text import MAX_JOB_BYTES, parse_yaml

PLACEHOLDER = "EDIT-ME"
JOBS_PORT = 8265
LOOKUP_SECONDS = 60
CONNECT_SECONDS = 30

_FORWARDING = "doctta-forwarding"


@dataclass(frozen=True)
class ClusterFile:
    path: Path
    name: str
    store: str | None
    has_gpus: bool


@dataclass(frozen=True)
class _Head:
    node_id: str
    host: str
    user: str
    key: str | None
    proxy_command: str | None


def read_cluster_file(path: Path) -> ClusterFile:
    """Check the file as `ray up` would, without asking the provider anything."""
    config = _load(path)
    store = config["provider"].get("doctta_store")
    if store is not None and not (isinstance(store, str) and re.match(r"s3://[^/\s]|/", store)):
        raise UserError(
            f"{path}: provider.doctta_store: give s3://BUCKET, or the absolute path of a folder"
            " that every node shares"
        )
    has_gpus = any(
        kind.get("resources", {}).get("GPU", 0) > 0
        and (name == config["head_node_type"] or min(kind["max_workers"], config["max_workers"]))
        for name, kind in config["available_node_types"].items()
    )
    return ClusterFile(path.absolute(), config["cluster_name"], store, has_gpus)


@contextmanager
def tunnel(path: Path) -> Iterator[str]:
    """The URL of the head's Jobs API, through SSH. Requests still need Ray's token.

    `ray dashboard` is not used: it may create key pairs and security groups on the way, and it
    leaves the port with a shared SSH process that is not ours to end.
    """
    _load(path)
    head = _find_head(path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as output:
        try:
            # In its own session, so that the tunnel is still there to tidy up after Ctrl-C.
            ssh = subprocess.Popen(
                _ssh_command(head, port),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise UserError(f"{path}: reaching the head needs ssh; install OpenSSH") from None
        with ssh:
            try:
                if problem := _ssh_problem(ssh, output):
                    raise UserError(
                        f"{path}: cannot reach the head at {head.host} ({problem}); check that it"
                        " is up and allows SSH from your address"
                    )
                if not _answers(port):
                    raise UserError(
                        f"{path}: Ray does not answer on the head at {head.host};"
                        f" run: ray up {path}"
                    )
                yield f"http://127.0.0.1:{port}"
            finally:
                # The group includes a proxy command. macOS refuses a group that has ended.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(ssh.pid, signal.SIGKILL)


def _load(path: Path) -> dict[str, Any]:
    """The file with Ray's defaults filled in."""
    try:
        with path.open("rb") as file:
            config = parse_yaml(file.read(MAX_JOB_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"{path}: cannot read this cluster file: {error.strerror}") from None
    provider = config.get("provider") if isinstance(config, dict) else None
    if not isinstance(provider, dict) or not isinstance(provider.get("type"), str):
        raise UserError(f"{path}: provider.type: missing; this is not a file for ray up")
    if place := next(_placeholders(config), None):
        raise UserError(f"{path}: {place}: replace {PLACEHOLDER}; docs/aws.md has the steps")
    return _checked_by_ray(config, path)


def _placeholders(value: Any, *place: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _placeholders(item, *place, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from _placeholders(item, *place)
    elif isinstance(value, str) and PLACEHOLDER in value:
        yield ".".join(place)


def _checked_by_ray(config: dict[str, Any], path: Path) -> dict[str, Any]:
    from doctta_platform.cluster import compat

    try:
        # Ray prints its advice, and stdout may be promised to JSON.
        with redirect_stdout(io.StringIO()):
            config = compat.checked_cluster_config(config)
    except Exception as error:
        # Ray fills in defaults before it checks types, so a bad value may raise anything.
        keys = ".".join(str(key) for key in getattr(error, "absolute_path", ()))
        reason = _first_line(str(getattr(error, "message", error)))
        raise UserError(f"{path}: {keys or 'Ray refuses this file'}: {reason}") from None
    return config


def _find_head(path: Path) -> _Head:
    """In another process: the provider's retries have no deadline, and it reads the environment."""
    environment = dict(os.environ)
    if environment.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        environment["AWS_EC2_METADATA_DISABLED"] = "true"
    try:
        lookup = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(path)],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=LOOKUP_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(
            f"{path}: cannot find the head: the provider did not answer in {LOOKUP_SECONDS} s"
        ) from None
    if lookup.returncode:
        raise UserError(f"{path}: cannot find the head: {_last_line(lookup.stderr)}")
    return _Head(**json.loads(_last_line(lookup.stdout)))


def _ask_provider(path: Path) -> _Head:
    from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_NODE_KIND

    from doctta_platform.cluster import compat

    config = _load(path)
    settings, auth = config["provider"], config["auth"]
    if "ssh_user" not in auth:
        raise UserError("auth.ssh_user is missing")
    provider = compat.node_provider(config)
    heads = provider.non_terminated_nodes({TAG_RAY_NODE_KIND: NODE_KIND_HEAD})
    if heads:
        node = heads[0]
    elif settings["type"] == "local" and "head_ip" in settings:
        # This provider remembers its nodes only in the /tmp of the machine that ran `ray up`.
        node = settings["head_ip"]
    else:
        raise UserError(f"cluster {config['cluster_name']} is not running; run: ray up {path}")

    private = settings.get("use_internal_ips") and not settings.get("use_external_head_ip")
    host = provider.internal_ip(node) if private else provider.external_ip(node)
    if not host:
        raise UserError(f"{node} has no address yet; try again when ray up has finished")

    key = auth.get("ssh_private_key")
    if not key and settings["type"] == "aws":
        # Where `ray up` keeps the key pair that it made.
        key = f"~/.ssh/{compat.aws_key_name(provider, node)}.pem"
    if key and not (key := user_path(key)).is_file():
        raise UserError(f"its SSH key {key} is missing; copy it from where ray up was run")
    if auth.get("ssh_proxy_use_node_id"):
        host = node
    return _Head(node, host, auth["ssh_user"], key and str(key), auth.get("ssh_proxy_command"))


def _ssh_command(head: _Head, port: int) -> list[str]:
    options = [
        "BatchMode=yes",
        f"ConnectTimeout={CONNECT_SECONDS // 2}",
        "ControlPath=none",
        "ExitOnForwardFailure=yes",
        # Clouds reuse addresses, but not an instance's id.
        f"HostKeyAlias={head.node_id}",
        "StrictHostKeyChecking=accept-new",
        "LogLevel=ERROR",
        "ServerAliveInterval=15",
    ]
    if head.proxy_command:
        options.append(f"ProxyCommand={head.proxy_command}")
    return [
        "ssh",
        "-T",
        *(f"-o{option}" for option in options),
        *(["-oIdentitiesOnly=yes", "-i", head.key] if head.key else []),
        f"-L127.0.0.1:{port}:127.0.0.1:{JOBS_PORT}",
        "--",
        f"{head.user}@{head.host}",
        # The echo comes after ssh has taken the port, so the token never goes to another listener.
        # cat ends with our end of the pipe, so ssh ends even if this process is killed.
        f"echo {_FORWARDING}; cat",
    ]


def _ssh_problem(ssh: subprocess.Popen[bytes], output: IO[bytes]) -> str | None:
    deadline = time.monotonic() + CONNECT_SECONDS
    while time.monotonic() < deadline:
        ended = ssh.poll() is not None
        said = os.pread(output.fileno(), 1 << 16, 0).decode(errors="replace")
        if ended:
            return _last_line(said)
        if _FORWARDING in said:
            return None
        time.sleep(0.05)
    return f"no answer in {CONNECT_SECONDS} s"


def _answers(port: int) -> bool:
    """Any HTTP status will do: without the token, it is a refusal."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=CONNECT_SECONDS)) as head:
        try:
            head.request("GET", "/api/version")
            head.getresponse()
        except (OSError, http.client.HTTPException):
            return False
    return True


def _first_line(text: str) -> str:
    return (text.strip() or "no reason given").splitlines()[0]


def _last_line(text: str) -> str:
    return (text.strip() or "no reason given").splitlines()[-1]


if __name__ == "__main__":
    try:
        print(json.dumps(asdict(_ask_provider(Path(sys.argv[1])))))
    except Exception as error:
        # Each provider has its own errors for credentials, permissions and the network.
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
