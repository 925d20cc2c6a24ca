"""A tenant's long work, each piece in a process of its own: adding data, and submitting a job."""

import asyncio
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.filesystem.outages import be_impatient
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.store.files import who

T = TypeVar("T")

_MOST_SECONDS = 3600
_AT_ONCE = 4


class SubprocessRunner:
    """Of one kind. Each tenant's go one after another."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment, self._capacity = environment, asyncio.Semaphore(_AT_ONCE)
        self.turn_of = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def run(self, work: Callable[[], T]) -> T:
        async with self._capacity:
            return await _in_a_process(work, self._environment)

    async def run_in_turn(self, tenant: str, work: Callable[[], T]) -> T:
        async with self.turn_of[tenant]:
            return await self.run(work)


async def _in_a_process(work: Callable[[], T], environment: Mapping[str, str] | None) -> T:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env={**(environment or os.environ), "DOCTTA_USER": who()},
    )
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            output, _ = await process.communicate(pickle.dumps(work))
    except TimeoutError:
        raise RefusedError(422, "this took over an hour; send it in parts") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if not output:
        raise RefusedError(503, "the process that did this died; try again", retry_after=5)
    outcome: T | Exception = pickle.loads(output)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _main() -> None:
    be_impatient()
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        work = pickle.load(sys.stdin.buffer)
        outcome: Any
        try:
            outcome = work()
        except (UserError, JobFailedError, OSError, RefusedError) as error:
            outcome = error
        except Exception as error:
            outcome = our_fault(error)
        pickle.dump(outcome, answer)


if __name__ == "__main__":
    _main()
