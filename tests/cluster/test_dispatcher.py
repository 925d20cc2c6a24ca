"""The dispatcher is plain asyncio, so coroutines can play the crews."""

import asyncio
from pathlib import Path

import pytest

from doctta_platform.cluster.dispatcher import MOST_DEATHS, Dispatcher
from doctta_platform.errors import JobFailedError
from doctta_platform.training.orders import WORKER_LOST, Assess, Outcome, RunFolder


def dispatch(names, deaths, crews=2):
    """Each order kills its crew as often as `deaths` says. Gives the outcomes and the takes."""
    taken = []

    async def crew(name):
        while (order := await dispatcher.take(name)) != "stop":
            taken.append(order.run.name)
            if taken.count(order.run.name) <= deaths.get(order.run.name, 0):
                raise RuntimeError("killed")
            await dispatcher.answer(name, Outcome(1.0))

    async def all_orders():
        orders = (Assess(RunFolder(Path(name)), Path()) for name in names)
        return await asyncio.gather(*map(dispatcher.submit, orders))

    dispatcher = Dispatcher(crew, crews)
    return asyncio.run(all_orders()), taken


def test_a_dead_crews_order_goes_to_a_new_crew_and_no_other_is_repeated():
    outcomes, taken = dispatch("abc", {"b": 1})
    assert outcomes == [Outcome(1.0)] * 3
    assert sorted(taken) == list("abbc")


def test_an_order_that_keeps_killing_its_crew_fails_alone():
    (fatal, other), taken = dispatch("ab", {"a": 100}, crews=1)
    assert fatal.failure.startswith(WORKER_LOST)
    assert (taken.count("a"), other) == (MOST_DEATHS, Outcome(1.0))


def test_when_no_crew_can_start_the_job_fails_with_the_cause():
    async def crew(name):
        raise RuntimeError("Traceback\nNo module named 'detectron2'")

    with pytest.raises(JobFailedError, match=r"no worker could be started: No module named"):
        asyncio.run(Dispatcher(crew, 2).submit(Assess(RunFolder(Path("a")), Path())))
