"""A real S3 server, SeaweedFS, on free ports."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

BUCKET = "doctta"
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]
_numbers = count()


@dataclass
class Server:
    environment: dict[str, str]
    """What a client needs."""
    process: subprocess.Popen

    def new_store(self):
        return f"s3://{BUCKET}/store-{next(_numbers)}"

    def client(self):
        return boto3.session.Session().client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            region_name=self.environment["AWS_DEFAULT_REGION"],
            aws_access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"total_max_attempts": 1}),
        )


@contextmanager
def seaweed(folder: Path, host="127.0.0.1"):
    weed = shutil.which("weed")
    assert weed, "the tests need SeaweedFS's `weed`; scripts/setup-s3-server installs it"
    ports = dict(zip(_PORTS, free_ports(len(_PORTS), host), strict=True))
    environment = {
        "AWS_ENDPOINT_URL": f"http://{host}:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    options = ports | {
        "dir": folder,
        "ip": host,
        "s3": "true",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 50,
    }
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "weed.log").open("w") as log:
        process = subprocess.Popen(
            [weed, "server", *(f"-{name}={value}" for name, value in options.items())],
            env=os.environ | environment,
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    try:
        server = Server(environment, process)
        _make_bucket(server, folder / "weed.log")
        yield server
    finally:
        process.kill()
        process.wait()
        for part in ("filer", "s3"):
            Path(f"/tmp/seaweedfs-{part}-{ports[f'{part}.port']}.sock").unlink(missing_ok=True)


def free_ports(number, host="127.0.0.1"):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((host, 0))) for _ in range(number)]
        return [one.getsockname()[1] for one in sockets]


def _make_bucket(server, log):
    client, deadline = server.client(), time.monotonic() + 90
    while True:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
            return
        except (BotoCoreError, ClientError):
            assert server.process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
