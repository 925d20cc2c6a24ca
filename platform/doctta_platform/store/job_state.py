"""Who drives a job and how it is doing, and the fence that keeps an earlier driver out."""

import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import psutil

from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.outages import OUTAGES
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.store.files import change_record, find_record, key_of

LEASE_SECONDS = 60

Status = Literal["queued", "running", "finished", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
Command = Literal["train", "sweep", "compare", "add", "predict"]


class StoppedError(JobFailedError):
    """The job is no longer this driver's."""


@dataclass(frozen=True)
class Driver:
    host: str
    pid: int
    started: int
    """Seconds after its machine did. A pid alone may be given out again."""
    machine: str
    """The same only where the pid means the same."""

    @classmethod
    def this_process(cls) -> "Driver":
        return cls(socket.gethostname(), os.getpid(), _start_of(psutil.Process()), _this_machine())

    def is_known_dead(self) -> bool:
        if self.machine != _this_machine():
            return False
        try:
            process = psutil.Process(self.pid)
            is_another = abs(_start_of(process) - self.started) > 1
            return is_another or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


@dataclass(frozen=True)
class JobState:
    command: Command
    model: str
    by: str
    submitted: str
    where: str
    attempt: int
    token: str
    """New for each attempt."""
    heartbeat: float
    driver: Driver | None
    """None once it has stopped."""
    status: Status = "queued"
    accepted: bool = False
    """The cluster and the tenant's quotas can meet the job's request, now or later."""
    stage: str = ""
    done: float = 0.0
    detail: str = ""
    error: str = ""
    is_mistake: bool = False
    cpu_seconds: float = 0.0
    gpu_seconds: float = 0.0
    """Booked by its workers, over all attempts."""

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    def observed(self) -> "JobState":
        """A driver that died could not say so."""
        if self.driver is None:
            return self
        if self.driver.is_known_dead():
            error = "its driver died"
        elif time.time() - self.heartbeat > LEASE_SECONDS and not self._silenced_by_outage():
            error = f"its driver has been silent for over {LEASE_SECONDS} s"
        else:
            return self
        gone = replace(self, driver=None)
        return replace(gone, status="failed", error=error) if self.is_active else gone

    def _silenced_by_outage(self) -> bool:
        """It was alive when the store went out, and has had no time to say so since."""
        began, ended = OUTAGES.latest
        return self.heartbeat > began - LEASE_SECONDS and time.time() < ended + LEASE_SECONDS


@dataclass(frozen=True)
class Fence:
    """One attempt's right to write. It can be sent to other processes."""

    file: StorePath
    token: str
    by: str

    @property
    def job(self) -> str:
        return self.file.parent.name

    def check(self) -> None:
        self.ensure_active(self._own(find_record(self.file, JobState)))

    def change(self, change: Callable[[JobState], JobState]) -> JobState:
        return change_record(self.file, JobState, lambda state: change(self._own(state)))

    def ensure_active(self, state: JobState) -> None:
        if not state.is_active:
            raise StoppedError(f"job {self.job} is {state.status}")

    def _own(self, state: JobState | None) -> JobState:
        if state is None:
            raise StoppedError(
                f"{socket.gethostname()} finds no {self.file}: the job was deleted, or that machine"
                " does not see the store. Nodes that share no folder need a store on S3"
            )
        if state.token != self.token:
            raise StoppedError(f"job {self.job} has been taken over by attempt {state.attempt}")
        return state


def _start_of(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())


def _this_machine() -> str:
    boot, pids = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    linux = [boot.read_text(), pids.stat().st_ino] if boot.exists() else []
    return key_of(socket.gethostname(), *linux)
