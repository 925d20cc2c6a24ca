"""One driver's go at a job: its heartbeat and its log, and how it ended."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from doctta_platform.errors import JobFailedError, UserError, cause_of
from doctta_platform.filesystem.paths import StorePath, whole_file
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.progress import Progress
from doctta_platform.store.files import now
from doctta_platform.store.job_state import Driver, Fence, JobState, Status, StoppedError
from doctta_platform.store.tenant import Tenant

_TICK_SECONDS = 2
_HEARTBEAT_SECONDS = 10
_TICKS_A_RAY_LOG = 15
_MOST_RAY_LOG_BYTES = 4 * 2**20


class Attempt(Progress):
    """What it is told goes to the store, and to whoever is watching in this process."""

    def __init__(
        self, tenant: Tenant, fence: Fence, address: str | None, watcher: Progress, scratch: Path
    ) -> None:
        self.tenant, self.fence, self.address = tenant, fence, address
        self.ray_log = scratch / "ray.log"
        self.stop_reason: str | None = None
        self.keep_place: Callable[[], None] = lambda: None
        """Raises StoppedError if the job's place under the quotas has gone to another."""
        self._watcher, self._lines, self._saved = watcher, list[str](), dict[StorePath, bytes]()
        self._stopped, self._saving = threading.Event(), threading.Lock()
        self._latest: dict[str, Any] = {}
        driver = Driver.this_process()
        state = fence.change(lambda state: replace(state, driver=driver, heartbeat=time.time()))
        self._used = {"cpu_seconds": state.cpu_seconds, "gpu_seconds": state.gpu_seconds}
        job = tenant.job_of(fence.job)
        self._log, self.stored_ray_log = job.log(state.attempt), job.ray_log(state.attempt)

    def note(self, text: str) -> None:
        self._lines.append(json.dumps({"at": now(), "kind": "note", "text": text}))
        self._watcher.note(text)

    def stage(self, name: str) -> None:
        self._lines.append(json.dumps({"at": now(), "kind": "stage", "text": name}))
        self._latest = {"stage": name, "done": 0.0, "detail": ""}
        self._watcher.stage(name)

    def advance(self, done: float, detail: str = "") -> None:
        self._latest = self._latest | {"done": round(done, 3), "detail": detail}
        self._watcher.advance(done, detail)

    def count_use(self, cpu_seconds: float, gpu_seconds: float) -> None:
        self._used["cpu_seconds"] += cpu_seconds
        self._used["gpu_seconds"] += gpu_seconds

    def accept(self, status: Status) -> None:
        self.fence.ensure_active(self._save(status=status, accepted=True))

    def pause(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise StoppedError(self.stop_reason)

    def beat_until(self, ended: threading.Event) -> None:
        ticks, last_beat = 0, time.monotonic()
        while not ended.wait(_TICK_SECONDS):
            ticks += 1
            try:
                self.fence.check()
                # By the clock, so that it comes at once after a wait for the store.
                if (moment := time.monotonic()) - last_beat >= _HEARTBEAT_SECONDS:
                    self._save()
                    self.keep_place()
                    last_beat = moment
                self._save_logs(with_rays=ticks % _TICKS_A_RAY_LOG == 0)
            except StoppedError as error:
                self.stop_reason = str(error)
                self._stopped.set()
            except (OSError, UserError):
                continue  # The store may come back. If not, the job's own next write fails.

    def end(self, status: Status, error: str = "", is_mistake: bool = False) -> None:
        # Where it cannot be recorded, the heartbeat's end tells the same.
        with suppress(OSError, UserError, StoppedError):
            self._save()
            self._save_logs(with_rays=True)
        with suppress(OSError, UserError, StoppedError):
            self._save(status=status, error=error, is_mistake=is_mistake, driver=None)

    def _save(self, **changes: Any) -> JobState:
        def changed(state: JobState) -> JobState:
            # A cancellation stands, whatever became of the work.
            kept = {} if state.is_active else {"status": state.status, "error": state.error}
            fields: dict[str, Any] = self._latest | self._used | changes | kept
            return replace(state, **fields, heartbeat=time.time())

        return self.fence.change(changed)

    def _save_logs(self, with_rays: bool) -> None:
        """An object cannot be appended to, so each log is written whole."""
        with self._saving:
            logs = {self._log: "".join(f"{line}\n" for line in self._lines).encode()}
            if with_rays and self.ray_log.exists():
                with self.ray_log.open("rb") as stream:
                    stream.seek(max(self.ray_log.stat().st_size - _MOST_RAY_LOG_BYTES, 0))
                    logs[self.stored_ray_log] = stream.read()
            for file, content in logs.items():
                if content != self._saved.get(file):
                    with whole_file(file) as stream:
                        stream.write(content)
                    self._saved[file] = content


@contextmanager
def attempting(
    tenant: Tenant, fence: Fence, address: str | None, watcher: Progress
) -> Iterator[Attempt]:
    with scratch_folder() as scratch:
        attempt, ended = Attempt(tenant, fence, address, watcher, scratch), threading.Event()
        heart = threading.Thread(target=attempt.beat_until, args=[ended], daemon=True)
        heart.start()
        status: Status = "cancelled"
        problem, is_mistake = "interrupted", False
        try:
            fence.check()
            yield attempt
            status, problem = "finished", ""
        except Exception as error:
            is_expected = isinstance(error, UserError | JobFailedError | OSError)
            status, is_mistake = "failed", isinstance(error, UserError)
            problem = str(error) if is_expected else cause_of(error)
            if error.__cause__ or not is_expected:
                with suppress(OSError), attempt.ray_log.open("a", encoding="utf-8") as log:
                    traceback.print_exc(file=log)
            raise
        finally:
            ended.set()
            heart.join(timeout=5)
            attempt.end(status, problem, is_mistake)
