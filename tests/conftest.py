import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from doctta_platform.cli import display
from doctta_platform.cli.app import run
from doctta_platform.cluster.capacity import Node
from doctta_platform.cluster.session import environment, ray_session
from doctta_platform.jobs import resources
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import BackboneSettings
from support.bench import Bench
from support.encoders import write_tiny_encoder
from support.forms import write_benchmark
from support.s3 import seaweed
from support.training import TAGS, train_source

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tiny models gain nothing from threads, and on a busy machine threads make them crawl.
torch.set_num_threads(1)
# A worker that does get two must not spin while it waits for the other.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

_REAL_DATA = os.environ.get("DOCTTA_DATA")
_SLOW_FIXTURES = {"alone", "two_workers", "graded", "finished", "swept", "trained"}
_SHARED_BY_FILES = {"local", "server", "trained_on_bills"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a Ray, a server or another slow fixture run in one process."""
    for item in items:
        shared = _SHARED_BY_FILES.intersection(item.fixturenames)
        if shared or item.get_closest_marker("ray") or _SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(min(shared, default=item.path.stem)))
    # They go first, so that the quick ones keep both processes busy to the end.
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test reads or writes the developer's store, data or cluster."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("DOCTTA_", "AWS_"))]:
            patch.delenv(name)
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        # So that a test that forgets its server fails here, and never asks AWS.
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
        patch.setenv("DOCTTA_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # What a command prints must not depend on how busy the machine is.
        patch.setattr(display, "FIRST_LINE_SECONDS", 600)
        yield


@pytest.fixture(scope="session")
def real_data():
    """Gives a real benchmark's folder, by name."""

    def folder_of(name):
        if not _REAL_DATA or not Path(_REAL_DATA, name).is_dir():
            pytest.skip(f"needs the real data: set DOCTTA_DATA to the folder that holds {name}/")
        return Path(_REAL_DATA, name)

    return folder_of


@pytest.fixture(scope="session")
def bench(tmp_path_factory, tiny_encoder):
    return Bench(tmp_path_factory.mktemp("bench"), tiny_encoder)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tiny_backbone(tiny_encoder):
    return BackboneSettings(encoder=str(tiny_encoder), window_tokens=64, window_overlap=16)


@pytest.fixture
def untrained(tiny_backbone):
    return Tagger.from_pretrained(tiny_backbone, TAGS, seed=0)


@pytest.fixture(scope="session")
def forms(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("forms"))


@pytest.fixture(scope="session")
def source_model(tmp_path_factory, tiny_backbone):
    """The folder of a tiny model that has learnt the made-up forms."""
    return train_source(tmp_path_factory.mktemp("source"), tiny_backbone)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server):
    """A real S3 server, which the AWS_ variables then name."""
    with environment(s3_server.environment):
        yield s3_server


@pytest.fixture(params=["folder", "s3"])
def any_store(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3").new_store()
    return str(tmp_path / "store")


@pytest.fixture(scope="session", autouse=True)
def _jobs_in_process():
    """A job with no address runs on one thread of this process, however many trials it has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resources, "runs_in_process", lambda demand, address: not address)
        patch.setattr(resources, "local_node", lambda: Node(cpus=1))
        yield


@pytest.fixture(scope="module")
def ray_address(tmp_path_factory):
    """A real Ray that one module's tests share."""
    import ray

    with ray_session(None, tmp_path_factory.mktemp("ray") / "ray.log"):
        yield ray.get_runtime_context().gcs_address


@pytest.fixture
def write(tmp_path):
    """Writes bytes, text or a JSON value to a file of this name, and gives its path."""

    def write(name, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def cli(capfd):
    """Run a command line in this process; gives (status, stdout, stderr)."""

    def run_command(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run_command


@pytest.fixture
def ask(cli):
    """Run a command that must succeed, and give its JSON."""

    def ask(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return ask
