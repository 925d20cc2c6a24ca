"""Riding out an outage of the store: whatever failed is tried again, until a deadline."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

JOB_PATIENCE_SECONDS = 120
REQUEST_PATIENCE_SECONDS = 5

_LONGEST_PAUSE_SECONDS = 3
_WORTH_TELLING_SECONDS = 10
# Failures further apart than the slowest timeout belong to two outages.
_ONE_OUTAGE_SECONDS = 40

T = TypeVar("T")


@dataclass
class Outages:
    """What this process has seen of them. Its threads share one deadline."""

    patience: float = JOB_PATIENCE_SECONDS
    latest: tuple[float, float] = (-math.inf, -math.inf)
    """The first and the last of its failures, as `time.time` has them."""
    _failing_since: float | None = None
    """With no answer in between."""
    _told: bool = False

    def ride_out(
        self,
        request: Callable[[], T],
        may_pass: Callable[[BaseException], bool],
        patience: float | None = None,
    ) -> T:
        """The time counts from the first failure, so a long transfer is tried again too."""
        first_failure = math.inf

        def is_too_late(state: RetryCallState) -> bool:
            nonlocal first_failure
            now = time.time()
            is_new = now - self.latest[1] > _ONE_OUTAGE_SECONDS
            self.latest = (now if is_new else self.latest[0], now)
            if is_new or (failing_since := self._failing_since) is None:
                failing_since = self._failing_since = now
                self._told = False
            # Its own first failure as well, or one that never passes would be tried for ever.
            first_failure = min(first_failure, failing_since)
            waited = now - first_failure
            if waited > _WORTH_TELLING_SECONDS and not self._told:
                self._told = True
                logging.getLogger(__name__).warning("The store does not answer; still trying")
            is_over = waited >= (self.patience if patience is None else patience)
            return is_over and state.attempt_number > 1

        retrying = Retrying(
            retry=retry_if_exception(may_pass),
            wait=wait_random_exponential(0.05, _LONGEST_PAUSE_SECONDS),
            stop=is_too_late,
            reraise=True,
        )
        try:
            answer = retrying(request)
        except Exception as error:
            if not may_pass(error):
                self._failing_since = None
            raise
        self._failing_since = None
        return answer


OUTAGES = Outages()


def be_impatient() -> None:
    """For a server's processes: a caller is better off with a refusal than with a long wait."""
    OUTAGES.patience = REQUEST_PATIENCE_SECONDS
