import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.errors import UserError
from doctta_platform.store import files
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.queue import Quotas, Ticket, room_for
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import Trial
from support.stores import fall_silent, publish


@pytest.fixture
def tenant(any_store):
    return Tenant.open(any_store, "acme")


@pytest.fixture
def job(tenant):
    return tenant.job("forms", "key")


def claim(job):
    return job.claim("sweep", "forms", "here")


def test_a_job_runs_in_one_place_at_a_time(job):
    claim(job)
    with pytest.raises(UserError, match="already running"):
        claim(job)


def test_a_job_whose_driver_died_has_failed_and_can_be_claimed_at_once(tenant, job):
    script = (
        "import sys; from doctta_platform.store.tenant import Tenant;"
        " Tenant.open(sys.argv[1], 'acme').job('forms', 'key').claim('sweep', 'forms', 'there')"
    )
    subprocess.run([sys.executable, "-c", script, str(tenant.store)], check=True)
    assert (job.state().status, job.state().error) == ("failed", "its driver died")
    claim(job)
    assert (job.state().status, job.state().attempt) == ("queued", 2)


def test_an_old_driver_that_wakes_can_write_nothing(tenant, job):
    model, old = tenant.models.named("forms"), claim(job)
    publish(model, "first")
    fall_silent(old)
    assert (job.state().status, "silent" in job.state().error) == ("failed", True)
    successor = replace(model, fence=claim(job))
    successor.promote(publish(successor, "successor's"))

    stale_model, stale_job = replace(model, fence=old), replace(job, fence=old)
    for write in (
        lambda: publish(stale_model, "stale"),
        lambda: stale_model.promote(1),
        lambda: stale_job.record_trial(Trial(1, {}, "finished", 99, "", {}, [], 0)),
        lambda: stale_job.trial_run(1).check_fence(),
        lambda: old.change(lambda state: replace(state, status="finished")),
    ):
        with pytest.raises(StoppedError, match="taken over by attempt 2"):
            write()
    assert (model.serving(), len(model.versions()), job.trials()) == (2, 2, [])


def test_a_driver_that_slept_between_its_last_check_and_its_write_is_refused(
    tenant, job, monkeypatch
):
    model, old, swap = tenant.models.named("forms"), claim(job), files.swap
    model.promote(publish(model, "first"))
    publish(model, "stale")

    def after_a_takeover(*arguments):
        monkeypatch.setattr(files, "swap", swap)
        fall_silent(old)
        claim(job)
        model.shut_out_stopped_drivers()
        return swap(*arguments)

    monkeypatch.setattr(files, "swap", after_a_takeover)
    with pytest.raises(StoppedError):
        replace(model, fence=old).replace_serving(1, 2)
    assert model.serving() == 1


def test_jobs_wait_in_turn_and_a_dead_ones_place_is_given_up(tenant):
    fences = [claim(tenant.job("forms", key)) for key in "abc"]

    def ask(index):
        ticket = Ticket(fences[index].job, fences[index].token, wanted=8, gpus_a_trial=1)
        return tenant.queue.ask(ticket, Quotas(jobs=2, trials=4, gpus=3))

    assert ask(0) == (3, "")
    assert ask(1) == ask(2) == (0, "the tenant's quota of GPUs is 3")
    fall_silent(fences[0])
    assert ask(2) == (0, "job forms-b is ahead of it")
    assert ask(1) == (3, "")


def test_a_trial_above_the_quota_is_refused_and_not_queued(tmp_path):
    queue = Tenant.open(str(tmp_path), "acme").queue
    with pytest.raises(UserError, match="needs 4 GPUs, but the tenant's quota is 2"):
        queue.ask(Ticket("forms-a", "token", 1, gpus_a_trial=4), Quotas(gpus=2))


LIMIT = st.none() | st.integers(2, 6)
WISHES = st.lists(st.tuples(st.integers(1, 8), st.sampled_from([0, 0.333, 1, 2])), max_size=8)


@given(st.builds(Quotas, LIMIT, LIMIT, LIMIT), WISHES, st.randoms(use_true_random=False))
def test_in_any_order_of_asking_no_quota_is_passed_and_every_job_runs(quotas, wishes, random):
    line = [Ticket(str(number), str(number), *wish) for number, wish in enumerate(wishes)]
    while line:
        for index in random.sample(range(len(line)), len(line)):
            if not line[index].granted:
                line[index] = replace(line[index], granted=room_for(line[index], line, quotas)[0])
        running = [ticket for ticket in line if ticket.granted]
        used = len(running), sum(t.granted for t in running), sum(t.gpus for t in running)
        for amount, most in zip(used, vars(quotas).values(), strict=True):
            assert most is None or round(amount, 3) <= most
        assert running
        assert all(ticket.granted <= ticket.wanted for ticket in running)
        line.remove(random.choice(running))
