"""Starting a job's driver where it outlives the terminal: through Ray Jobs, or on this machine."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from doctta_platform.cluster.session import RAY_SETTINGS, environment, ray_session
from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.specs.connection import is_cluster_file

ExitMessage = Callable[[], str | None]
"""What a driver printed last, once its process has ended. None until then."""


def is_jobs_address(address: str | None) -> bool:
    """Otherwise a driver can connect to it from here."""
    if address is None:
        return False
    return is_cluster_file(address) or address.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class RayJobs:
    client: Any
    address: str

    def start(self, name: str, arguments: Sequence[str]) -> ExitMessage:
        words = shlex.join([*arguments, "--address=auto"])
        # A cluster that was started by hand may not have its environment on the PATH.
        entrypoint = (
            f"if command -v doctta-platform >/dev/null; then exec doctta-platform {words};"
            f" else exec {shlex.quote(sys.executable)} -m doctta_platform {words}; fi"
        )
        with _as_user_error(self.address):
            self.client.submit_job(
                entrypoint=entrypoint, submission_id=name, runtime_env={"env_vars": RAY_SETTINGS}
            )

        def exit_message() -> str | None:
            try:
                info = self.client.get_job_info(name)
            except (OSError, RuntimeError):
                return None  # The store will tell.
            return _last_line(info.message or "") if info.status.is_terminal() else None

        return exit_message

    def run(self, name: str, arguments: Sequence[str]) -> None:
        """Waits for the command, and fails with its last line if it does."""
        exit_message = self.start(name, arguments)
        with _as_user_error(self.address):
            while not (status := self.client.get_job_status(name)).is_terminal():
                time.sleep(1)
        if status != "SUCCEEDED":
            raise JobFailedError(exit_message())

    def nodes(self) -> list[dict[str, Any]]:
        """The resources of each node that is alive."""
        from ray.util.state import list_nodes

        url = self.client.get_address()
        with environment({"RAY_API_SERVER_ADDRESS": url}), _as_user_error(self.address):
            nodes = list_nodes(url, [("state", "=", "ALIVE")], limit=10_000)
        return [node.resources_total for node in nodes]


@dataclass(frozen=True)
class Background:
    """For a private Ray, or a cluster that has no Jobs API."""

    address: str | None

    def start(self, name: str, arguments: Sequence[str]) -> ExitMessage:
        command = ["-m", "doctta_platform", *arguments, f"--address={self.address or 'local'}"]
        process = subprocess.Popen(
            [sys.executable, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return lambda: None if process.poll() is None else f"exit status {process.returncode}"


@contextmanager
def launcher_for(address: str | None) -> Iterator[RayJobs | Background]:
    if not address or not (reachable := address if is_jobs_address(address) else _api_of(address)):
        yield Background(address)
        return
    with ray_jobs(reachable) as jobs:
        yield jobs


@contextmanager
def ray_jobs(address: str) -> Iterator[RayJobs]:
    with ExitStack() as stack:
        reachable = address
        if is_cluster_file(reachable):
            from doctta_platform.cluster.launcher import tunnel

            reachable = stack.enter_context(tunnel(Path(reachable)))
        from ray.job_submission import JobSubmissionClient

        # Ray puts its variables above any argument.
        with environment({"RAY_API_SERVER_ADDRESS": reachable}), _as_user_error(address):
            client = JobSubmissionClient(reachable)
        yield RayJobs(client, address)


def _api_of(address: str) -> str | None:
    with scratch_folder() as folder, ray_session(address, folder / "ray.log") as session:
        return session.jobs_api


@contextmanager
def _as_user_error(address: str) -> Iterator[None]:
    from ray.exceptions import AuthenticationError
    from ray.util.state.exception import RayStateApiException

    try:
        yield
    except (OSError, RuntimeError, ValueError, AuthenticationError, RayStateApiException) as error:
        raise UserError(f"cannot use Ray at {address}: {str(error).splitlines()[0]}") from None


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].removeprefix("error: ")
