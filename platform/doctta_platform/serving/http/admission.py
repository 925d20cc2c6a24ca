"""Which requests get in: each tenant's rate, and its share of the room."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from doctta_platform.serving.problems import RefusedError, busy

_BURST_SECONDS = 2


class Admission:
    """No tenant may have more requests in flight than there is room left, so others get in."""

    def __init__(
        self, rate: float, capacity: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._capacity, self._clock = rate, capacity, clock
        self._tokens: dict[str, tuple[float, float]] = {}
        self._held = Counter[str]()
        self.taken = 0

    @contextmanager
    def admitted(self, tenant: str) -> Iterator[None]:
        self._spend_token(tenant)
        if self._held[tenant] >= self._capacity - self.taken:
            raise busy("the server is at its limit")
        self._held[tenant] += 1
        self.taken += 1
        try:
            yield
        finally:
            self._held[tenant] -= 1
            self.taken -= 1

    def _spend_token(self, tenant: str) -> None:
        now, most = self._clock(), max(self._rate * _BURST_SECONDS, 1)
        tokens, since = self._tokens.get(tenant, (most, now))
        tokens = min(tokens + (now - since) * self._rate, most)
        if tokens < 1:
            wait = math.ceil((1 - tokens) / self._rate)
            raise RefusedError(429, f"over the limit of {self._rate:g} requests a second", wait)
        self._tokens[tenant] = tokens - 1, now
