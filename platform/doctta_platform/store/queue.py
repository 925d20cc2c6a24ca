"""A tenant's quotas, and the queue in which its jobs wait for room under them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.store.files import change_record, find_record
from doctta_platform.store.jobs import Job


@dataclass(frozen=True)
class Quotas:
    """The most that a tenant may have running at once. None is no limit."""

    jobs: int | None = None
    trials: int | None = None
    gpus: int | None = None


@dataclass(frozen=True)
class Ticket:
    job: str
    token: str
    wanted: int
    """Trials at once."""
    gpus_a_trial: float
    granted: int = 0

    @property
    def gpus(self) -> float:
        return self.granted * self.gpus_a_trial


@dataclass(frozen=True)
class _Line:
    tickets: list[Ticket] = field(default_factory=list)


@dataclass(frozen=True)
class Queue:
    """First come, first served. A ticket lapses with its attempt, however that ends."""

    file: StorePath
    job_of: Callable[[str], Job]

    def tickets(self) -> list[Ticket]:
        return self._valid(find_record(self.file, _Line))

    def ask(self, ticket: Ticket, quotas: Quotas) -> tuple[int, str]:
        """Join the queue, or ask again. Gives the trials that may run, or 0 and the reason."""
        if quotas.gpus is not None and ticket.gpus_a_trial > quotas.gpus:
            raise UserError(
                f"a trial needs {ticket.gpus_a_trial:g} GPUs, but the tenant's quota is"
                f" {quotas.gpus}; lower resources.workers_per_trial, or raise it with"
                " `tenants update`"
            )
        answer = 0, ""

        def advanced(line: _Line | None) -> _Line:
            nonlocal answer
            tickets = {one.token: one for one in self._valid(line)}
            own = tickets.setdefault(ticket.token, ticket)
            answer = (
                (own.granted, "") if own.granted else room_for(own, [*tickets.values()], quotas)
            )
            tickets[own.token] = replace(own, granted=answer[0])
            return _Line(list(tickets.values()))

        change_record(self.file, _Line, advanced)
        return answer

    def _valid(self, line: _Line | None) -> list[Ticket]:
        def is_valid(ticket: Ticket) -> bool:
            try:
                state = self.job_of(ticket.job).state()
            except DamagedError:
                return False  # Its driver can write nothing more either.
            # A cancelled job keeps its place until its driver has let go of the workers.
            return bool(state and state.token == ticket.token and state.driver)

        return list(filter(is_valid, line.tickets if line else ()))


def room_for(ticket: Ticket, tickets: Sequence[Ticket], quotas: Quotas) -> tuple[int, str]:
    running = [one for one in tickets if one.granted]
    room = {"": ticket.wanted}
    if quotas.jobs is not None and len(running) >= quotas.jobs:
        room[f"the tenant's quota of running jobs is {quotas.jobs}"] = 0
    if quotas.trials is not None:
        free = quotas.trials - sum(one.granted for one in running)
        room[f"the tenant's quota of running trials is {quotas.trials}"] = free
    if quotas.gpus is not None and ticket.gpus_a_trial:
        free_gpus = round(quotas.gpus - sum(one.gpus for one in running), 3)
        fitting = int(round(free_gpus / ticket.gpus_a_trial, 3))
        room[f"the tenant's quota of GPUs is {quotas.gpus}"] = fitting
    limit = min(room, key=room.__getitem__)
    if room[limit] <= 0:
        return 0, limit
    first = next(one for one in tickets if not one.granted)
    if first != ticket and quotas != Quotas():
        return 0, f"job {first.job} is ahead of it"
    return room[limit], ""
