"""The real command in a process of its own, starting and ending its own Ray."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.sweeps import write_job

pytestmark = pytest.mark.ray


@pytest.fixture
def start(tmp_path, forms, tiny_encoder):
    # Relative to where the command is typed, which is not where its workers run.
    job = write_job(tmp_path / "job.yaml", forms, os.path.relpath(tiny_encoder))
    command = [sys.executable, "-m", "doctta_platform", "sweep", job, "--json", "--preset=laptop"]
    # Trials long enough to be interrupted.
    command += [
        "--store",
        tmp_path / "store",
        "--set=adapt.epochs=15",
        "--set=search.stop_below=100",
    ]
    started = []
    # A shell's background job inherits an ignored Ctrl-C, and would pass that on.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, **pipes, text=True, start_new_session=True))
        return started[-1]

    yield start
    signal.signal(signal.SIGINT, before)
    for process in started:
        process.terminate()
        process.communicate()


def trial_records(tmp_path):
    return {file.name: file.read_text() for file in tmp_path.glob("store/*/*/jobs/*/trials/0*")}


def family_after_trials(process, tmp_path, count):
    deadline = time.monotonic() + 240
    while len(trial_records(tmp_path)) < count:
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return psutil.Process(process.pid).children(recursive=True)


def each(processes, look):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found.append(look(process))
    return found


def assert_all_ended(family):
    assert set(each(family, psutil.Process.status)) <= {psutil.STATUS_ZOMBIE}


def assert_private(family):
    listening = [
        ipaddress.ip_address(connection.laddr.ip)
        for connections in each(family, psutil.Process.net_connections)
        for connection in connections
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening
    assert [ip for ip in listening if not (getattr(ip, "ipv4_mapped", 0) or ip).is_loopback] == []

    # Ray's head probes cloud metadata addresses unless its home has this file.
    (head,) = (one for one in family if "dashboard.py" in "".join(each([one], cmdline)))
    assert Path(head.environ()["HOME"], "ray_bootstrap_config.yaml").is_file()
    assert head.environ()["RAY_USAGE_STATS_ENABLED"] == "0"


def cmdline(process):
    return " ".join(process.cmdline())


def interrupt(process, tmp_path):
    family = family_after_trials(process, tmp_path, 1)
    assert_private(family)
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    assert "the same command goes on" in err
    assert "Traceback" not in err
    return family


def test_its_ray_is_private_and_ctrl_c_leaves_nothing_running(start, tmp_path):
    assert_all_ended(interrupt(start(), tmp_path))


@pytest.mark.slow
def test_after_ctrl_c_the_same_command_goes_on_past_a_dead_worker(start, tmp_path):
    interrupt(start(), tmp_path)
    before = trial_records(tmp_path)
    assert 1 <= len(before) < 5

    second = start()
    family = family_after_trials(second, tmp_path, len(before) + 1)
    (worker,) = (one for one in family if "ray::RayTrainWorker" in "".join(each([one], cmdline)))
    worker.kill()
    out, err = second.communicate(timeout=240)
    assert second.returncode == 0, err
    assert_all_ended(family)
    assert "Reusing the source model" in err
    assert "pid=" not in err
    summary = json.loads(out)
    assert summary.keys() >= {"job", "model", "verdict", "trials", "report", "target"}
    assert [trial["number"] for trial in summary["trials"]] == [1, 2, 3, 4, 5, 6]
    assert not any("died" in trial["note"] for trial in summary["trials"])
    assert len({str(trial["params"]) for trial in summary["trials"]}) == 6
    assert trial_records(tmp_path).items() >= before.items()
