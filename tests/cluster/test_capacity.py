import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.cluster.capacity import Node, Placement, place
from doctta_platform.errors import UserError
from doctta_platform.specs.job import ResourceSettings


@pytest.mark.parametrize(
    ("wanted", "nodes", "expected"),
    [
        ({}, [Node(2)], Placement(groups=1, workers=1, threads=2, gpus=0)),
        ({"workers_per_trial": 2, "concurrent_trials": 4}, [Node(2)], Placement(1, 2, 1, 0)),
        ({"concurrent_trials": 2}, [Node(8)], Placement(2, 1, 4, 0)),
        ({}, [Node(2), Node(16, 4)], Placement(4, 1, 4, 1)),
        ({"workers_per_trial": 2}, [Node(8, 4)], Placement(2, 2, 2, 1)),
        ({"trials_per_gpu": 3}, [Node(16, 1)], Placement(3, 1, 4, 0.333)),
    ],
)
def test_a_job_is_fitted_to_the_hardware(wanted, nodes, expected):
    assert place(ResourceSettings(**wanted), trials=8, pages=50, nodes=nodes) == expected


def test_one_page_gets_one_worker():
    assert place(ResourceSettings(workers_per_trial=2), 8, pages=1, nodes=[Node(2)]).workers == 1


def test_a_trial_that_can_never_fit_is_refused_with_the_sum():
    with pytest.raises(UserError, match="3 workers x 1 CPU, but only 2 CPUs"):
        place(ResourceSettings(workers_per_trial=3), 8, 50, [Node(2)])


@given(st.integers(1, 64), st.integers(1, 8), st.integers(1, 100))
def test_the_workers_never_book_more_cpus_than_there_are(cpus, workers, at_once):
    wanted = ResourceSettings(workers_per_trial=min(workers, cpus), concurrent_trials=at_once)
    placed = place(wanted, trials=100, pages=50, nodes=[Node(cpus)])
    assert 0 < placed.groups * placed.workers * placed.threads <= cpus
