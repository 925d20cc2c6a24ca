"""What only a real Ray can show. The tests share one, reached through its address."""

import shutil
import time
from dataclasses import replace

import pytest

from doctta_platform import Workspace
from doctta_platform.cluster.streaming import ShardStream
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.pipelines import sweep
from doctta_platform.pipelines.trial import Study
from doctta_platform.store.tenant import Tenant
from support.sweeps import write_job
from support.training import pages, weights

pytestmark = pytest.mark.ray

THREE_TRIALS = ["search.trials=3"]


@pytest.fixture(scope="module")
def job(tmp_path_factory, forms, tiny_encoder):
    return write_job(tmp_path_factory.mktemp("job") / "job.yaml", forms, tiny_encoder)


@pytest.fixture(scope="module")
def in_process(tmp_path_factory, job):
    store = tmp_path_factory.mktemp("store")
    return store, Workspace(store).sweep(job, preset="laptop", settings=THREE_TRIALS)


def weights_of(store, version):
    return weights(
        Tenant.open(str(store), "default").models.named("forms").verified_folder(version)
    )


def change_each_trial(monkeypatch, change):
    """The class is local, so Ray sends it whole to its other processes."""

    class Changed(Study):
        def _work_item(self, number, params):
            return change(super()._work_item(number, params))

    monkeypatch.setattr(sweep, "Study", Changed)


def test_two_workers_match_one_and_leave_every_cpu_to_the_next_job(
    in_process, job, ray_address, tmp_path
):
    import ray

    store, alone = in_process
    settings = [*THREE_TRIALS, "resources.workers_per_trial=2", "resources.concurrent_trials=4"]
    with pytest.MonkeyPatch.context() as patch:
        # Without the report, whose drawing would give Ray the time to catch up.
        patch.setattr(sweep, "write_sweep_report", lambda *_: None)
        shared = Workspace(tmp_path, address=ray_address).sweep(
            job, preset="laptop", settings=settings
        )
    assert ray.available_resources()["CPU"] == ray.cluster_resources()["CPU"]

    assert [(t.params, t.objective, t.target) for t in shared.trials] == [
        (t.params, t.objective, t.target) for t in alone.trials
    ]
    source, one, two = weights_of(store, 1), weights_of(store, 2), weights_of(tmp_path, 2)
    assert 0 < (two - one).norm() < 0.02 * (one - source).norm()


def test_two_trials_run_side_by_side_and_a_bug_in_the_third_is_status_1_with_its_cause(
    in_process, job, ray_address, tmp_path, monkeypatch, cli
):
    """One job for both, as each takes a minute to start its workers."""
    store = shutil.copytree(in_process[0], tmp_path / "store")
    (begun := tmp_path / "begun").mkdir()

    def changed(item):
        def wait_for_two(folder, pattern):
            deadline = time.monotonic() + 120
            while len(list(folder.glob(pattern))) < 2:
                assert time.monotonic() < deadline, "no second trial began while this one ran"
                time.sleep(0.1)

        def before_training():
            (begun / item.run.name).touch()
            wait_for_two(begun, "*")
            if item.run.name == "trial-003":
                wait_for_two(store, "tenants/default/jobs/other-*/trials/0*")
                raise KeyError("tags")

        return replace(item, run=replace(item.run, check_fence=before_training))

    change_each_trial(monkeypatch, changed)
    settings = [*THREE_TRIALS, "resources.concurrent_trials=2", "name=other"]
    options = ["--preset=laptop", "--address", ray_address, *(f"--set={one}" for one in settings)]
    status, out, err = cli("sweep", job, *options, "--store", store)

    assert (status, out) == (1, "")
    assert "error: KeyError: 'tags'" in err
    assert "died" not in err
    (failed,) = (one for one in Tenant(store, "default").jobs() if one.id.startswith("other"))
    assert [(t.params, t.objective) for t in failed.trials()] == [
        (t.params, t.objective) for t in in_process[1].trials[:2]
    ]


def test_ray_data_streams_every_row_of_several_shards_and_no_label_of_the_target(
    ray_address, tmp_path
):
    written = Tenant.open(str(tmp_path), "default").shard_sets.write("pages", pages(270))
    rows = list(ShardStream({"target": written.shards}).rows(DistributedContext(), "target"))

    assert len(written.shards) > 1
    assert sorted(row["id"] for row in rows) == [f"{number:05d}" for number in range(270)]
    assert "tags" not in rows[0]
