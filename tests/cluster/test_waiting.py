"""Waiting for workers. The autoscaler's reports are Ray's own messages, read by Ray's parser."""

from types import SimpleNamespace

import pytest
import ray
from ray.autoscaler.v2 import sdk
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply, NodeStatus

from doctta_platform.cluster import compat
from doctta_platform.cluster.scaling import WorkerWait
from doctta_platform.errors import JobFailedError

QUOTA = "VcpuLimitExceeded: You have requested more vCPU capacity\nthan your limit of 0 allows"


@pytest.fixture
def wait(monkeypatch):
    """Given what the autoscaler says at each minute: the notes, and when and why it gave up."""

    def reply(starting=(), joined=(), refused_at=None):
        message = GetClusterStatusReply()
        for name in starting:
            message.autoscaling_state.pending_instances.add(instance_id=name)
        for name in ("head", *joined):
            nodes = message.cluster_resource_state.node_states
            nodes.add(node_id=name.encode().ljust(28), status=NodeStatus.RUNNING)
        if refused_at is not None:
            message.autoscaling_state.failed_instance_requests.add(
                instance_type_name="g5.2xlarge", reason=QUOTA, failed_ts=refused_at, count=1
            )
        return message.SerializeToString()

    def wait(report, could_fit=False):
        notes, minute = [], 0
        gcs = SimpleNamespace(get_cluster_status=lambda timeout_s: reply(**report(minute)))
        monkeypatch.setattr(sdk, "GcsClient", lambda address: gcs)
        monkeypatch.setattr(ray, "get_runtime_context", lambda: SimpleNamespace(gcs_address="gcs"))
        waiting = WorkerWait(compat.scaling, lambda: could_fit, notes.append)
        for minute in range(120):
            try:
                waiting.look(60 * minute)
            except JobFailedError as error:
                return notes, minute, str(error)
        return notes, None, ""

    return wait


def test_a_refusal_is_passed_on_at_once_and_ends_the_wait_after_ten_minutes(wait):
    notes, minute, error = wait(lambda minute: {"refused_at": minute})
    reason = "g5.2xlarge: " + QUOTA.replace("\n", " ")
    assert notes == [f"Waiting for workers: the cloud refuses to start a machine: {reason}"]
    assert (minute, reason in error, "ray monitor" in error) == (11, True, True)


def test_a_job_keeps_its_place_behind_others_on_a_cluster_that_cannot_grow(wait):
    assert wait(lambda minute: {"refused_at": minute}, could_fit=True)[1] is None


@pytest.mark.parametrize("could_fit", [False, True])
def test_machines_whose_setup_fails_are_not_rented_in_a_loop(wait, could_fit):
    _, minute, error = wait(lambda minute: {"starting": [f"i-{minute // 5}"]}, could_fit)
    assert (minute, "2 new machines were ended during their setup" in error) == (10, True)


def test_machines_that_join_are_not_taken_for_failures_nor_an_old_refusal_for_a_new_one(wait):
    def report(minute):
        now = {"starting": ["i-1", "i-2"]} if minute < 8 else {"joined": ["a", "b"]}
        return now | {"refused_at": 1}

    notes, minute, error = wait(report)
    assert [note.partition(": ")[2] for note in notes] == [
        "new machines are being set up",
        "no machine is free",
    ]
    assert (minute, "came up in 40 minutes" in error) == (40, True)
