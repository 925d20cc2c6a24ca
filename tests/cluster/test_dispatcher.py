"""The dispatcher is plain asyncio, so coroutines can play the worker groups."""

import asyncio
from pathlib import Path

import pytest

from doctta_platform.cluster.dispatcher import MOST_DEATHS, Dispatcher
from doctta_platform.errors import JobFailedError
from doctta_platform.store.runs import WORKER_LOST, RunFolder, RunResult
from doctta_platform.training.work_items import Evaluate


def dispatch(names, deaths, groups=2):
    """Each item kills its group as often as `deaths` says. Gives the outcomes and the takes."""
    taken = []

    async def group(name):
        while (item := await dispatcher.take(name)) != "stop":
            taken.append(item.run.name)
            if taken.count(item.run.name) <= deaths.get(item.run.name, 0):
                raise RuntimeError("killed")
            await dispatcher.answer(name, RunResult(1.0))

    async def all_items():
        items = (Evaluate(RunFolder(Path(name)), Path()) for name in names)
        return await asyncio.gather(*map(dispatcher.submit, items))

    dispatcher = Dispatcher(group, groups)
    return asyncio.run(all_items()), taken


def test_a_dead_groups_item_goes_to_a_new_group_and_no_other_is_repeated():
    outcomes, taken = dispatch("abc", {"b": 1})
    assert outcomes == [RunResult(1.0)] * 3
    assert sorted(taken) == list("abbc")


def test_an_item_that_keeps_killing_its_group_fails_alone():
    (fatal, other), taken = dispatch("ab", {"a": 100}, groups=1)
    assert fatal.failure.startswith(WORKER_LOST)
    assert (taken.count("a"), other) == (MOST_DEATHS, RunResult(1.0))


def test_when_no_group_can_start_the_job_fails_with_the_cause():
    async def group(name):
        raise RuntimeError("Traceback\nNo module named 'detectron2'")

    with pytest.raises(JobFailedError, match=r"no worker could be started: No module named"):
        asyncio.run(Dispatcher(group, 2).submit(Evaluate(RunFolder(Path("a")), Path())))
