"""What made a version or a job, as a user would say it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Origin:
    command: str
    dataset: str | None = None
    """Or a benchmark's name."""

    @classmethod
    def of_training(cls, job_file: Mapping[str, Any]) -> Self:
        return cls("train", _dataset(job_file["data"], "source"))

    @classmethod
    def of_adapting(cls, job_file: Mapping[str, Any]) -> Self:
        """`adapt` and `learn` both run as a sweep of one trial."""
        data = job_file["data"]
        if data.get("corrected") and not data.get("target"):
            return cls("learn", data["corrected"][-1])
        is_one_run = job_file.get("from_model") and not job_file["search"]["space"]
        return cls("adapt" if is_one_run else "sweep", _dataset(data, "target"))


def _dataset(data: Mapping[str, Any], split: str) -> str | None:
    name: str | None = data.get(split) if data["benchmark"] == "own" else data["benchmark"]
    return name
