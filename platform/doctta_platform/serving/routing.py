"""Which replicas a model's requests go to, so that each loads only some of the models."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

# A model's own replica may have this many more requests than the idlest, before it is passed over.
_TOLERATED_LEAD = 16


@dataclass(frozen=True)
class Route:
    key: str
    """Of the weights."""
    width: int
    """How many replicas their requests can keep busy just now."""

    def __str__(self) -> str:
        return f"{self.key} {self.width}"

    @classmethod
    def parse(cls, text: str) -> "Route":
        key, width = text.split()
        return cls(key, int(width))

    def among(self, requests: Mapping[str, int]) -> list[str]:
        """Of replicas that have these many requests.

        By rendezvous hashing, so a replica that comes or goes moves only its own share of models.
        """
        most = min(requests.values()) + _TOLERATED_LEAD
        able = (replica for replica, count in requests.items() if count <= most)
        return sorted(able, key=self._rank)[: self.width]

    def _rank(self, replica: str) -> bytes:
        return hashlib.blake2b(f"{self.key} {replica}".encode(), digest_size=8).digest()


class Traffic:
    """Each model's requests that are under way."""

    def __init__(self, enough_for_a_replica: int) -> None:
        self._enough, self._under_way = enough_for_a_replica, Counter[str]()

    @contextmanager
    def routed(self, key: str) -> Iterator[Route]:
        self._under_way[key] += 1
        try:
            yield Route(key, math.ceil(self._under_way[key] / self._enough))
        finally:
            self._under_way[key] -= 1
            if not self._under_way[key]:
                del self._under_way[key]
