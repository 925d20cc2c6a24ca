"""Waiting for workers: what the autoscaler is doing about it, and when to give up.

Left alone, Ray waits for ever, and rents one machine after another if their setup fails.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from doctta_platform.errors import JobFailedError

_USUAL_START_SECONDS, _SECONDS_A_LOOK = 45, 15
_REFUSED_SECONDS = 10 * 60
# Ray gives a machine 30 minutes for its setup.
_LONGEST_START_SECONDS = 40 * 60
_MOST_FAILED_SETUPS = 2
_ITS_LOG = "`ray monitor cluster.yaml` shows the autoscaler's log"


@dataclass(frozen=True)
class Scaling:
    """What the autoscaler says."""

    joined: frozenset[str] = frozenset()
    starting: frozenset[str] = frozenset()
    """Machines that are rented, and being set up. They have other ids once they have joined."""
    refusal: tuple[float, str] | None = None
    """When the cloud last refused a machine, and why."""


class WorkerWait:
    """One wait, from when a job finds itself without workers."""

    def __init__(
        self,
        scaling: Callable[[], Scaling],
        could_fit: Callable[[], bool],
        note: Callable[[str], None],
    ) -> None:
        """It `could_fit` if the nodes that are up would do, were they not busy."""
        self._scaling, self._could_fit, self._note = scaling, could_fit, note
        self._looked_at = self._fitted_at = 0.0
        self._refused_at: float | None = None
        self._first: Scaling | None = None
        self._joined, self._seen_starting = set[str](), Counter[str]()
        self.told = set[str]()

    def look(self, waited: float) -> None:
        """Raises once waiting longer would be no use."""
        if self._first and waited - self._looked_at < _SECONDS_A_LOOK:
            return
        now, self._looked_at = self._scaling(), waited
        first = self._first = self._first or now
        self._joined |= now.joined - first.joined
        self._seen_starting.update(now.starting)
        # Ray keeps every refusal that there has ever been.
        refusal = now.refusal[1] if now.refusal and now.refusal != first.refusal else None
        if could_fit := self._could_fit():
            self._fitted_at = waited
        if could_fit or now.starting or not refusal:
            self._refused_at = None
        elif self._refused_at is None:
            self._refused_at = waited

        if (failed := self._failed_setups(now)) >= _MOST_FAILED_SETUPS:
            raise JobFailedError(f"{failed} new machines were ended during their setup; {_ITS_LOG}")
        if self._refused_at is not None and waited - self._refused_at >= _REFUSED_SECONDS:
            raise JobFailedError(f"the cloud refuses to start a machine: {refusal}; {_ITS_LOG}")
        if waited - self._fitted_at >= _LONGEST_START_SECONDS:
            raise JobFailedError(
                f"no node that can run it came up in {_LONGEST_START_SECONDS // 60} minutes;"
                f" {_ITS_LOG}"
            )
        if failed:
            self._tell(f"a new machine was ended during its setup; {_ITS_LOG}")
        elif refusal and not now.starting:
            self._tell(f"the cloud refuses to start a machine: {refusal}")
        elif waited >= _USUAL_START_SECONDS:
            self._tell("new machines are being set up" if now.starting else "no machine is free")

    def _failed_setups(self, now: Scaling) -> int:
        """Ray's status has no word for them: such a machine is starting, and then is not there.

        One that was seen only once may have joined just before the wait began.
        """
        gone = [one for one, n in self._seen_starting.items() if n > 1 and one not in now.starting]
        return max(len(gone) - len(self._joined), 0)

    def _tell(self, reason: str) -> None:
        if reason not in self.told:
            self.told.add(reason)
            self._note(f"Waiting for workers: {reason}")
