"""Which jobs start Ray. Elsewhere the tests run every local job in process."""

import pytest

from doctta_platform.jobs.resources import Demand, runs_in_process
from doctta_platform.specs.job import ResourceSettings


@pytest.mark.parametrize(
    ("trials", "workers", "address", "expected"),
    [(1, 1, None, True), (3, 1, None, False), (1, 2, None, False), (1, 1, "auto", False)],
)
def test_only_one_local_run_on_one_worker_does_without_ray(trials, workers, address, expected):
    demand = Demand(ResourceSettings(workers_per_trial=workers), trials, pages=10, shards={})
    assert runs_in_process(demand, address) is expected
