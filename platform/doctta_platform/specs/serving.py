"""The settings of `serve`, each of which is an option of that name."""

import ipaddress
from typing import Self

from pydantic import Field, model_validator

from doctta_platform.specs.settings import Settings


class ServeSettings(Settings):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    auth: bool = True
    min_replicas: int = Field(default=1, ge=1, le=1000)
    max_replicas: int | None = Field(default=None, ge=1, le=1000)
    """By default as many as the hardware holds, up to 8."""
    gpus: float | None = Field(default=None, ge=0, le=1)
    """Of each replica. By default a whole one, if there is any."""
    int8: bool | None = None
    """By default, for the versions whose answers were found to agree with float32's."""
    model_megabytes: float = Field(default=2000, gt=0)
    """Of the weights that a replica keeps loaded."""
    rate: float = Field(default=100, gt=0)
    """Requests a second of one tenant. Twice as many may come at once."""
    max_megabytes: float = Field(default=25, gt=0, le=200)
    max_words: int = Field(default=20_000, ge=1, le=1_000_000)
    max_pages: int = Field(default=30, ge=1, le=2000)

    @model_validator(mode="after")
    def _is_safe_and_possible(self) -> Self:
        if not (self.auth or is_loopback(self.host)):
            raise ValueError(f"--no-auth works on loopback only, and the host is {self.host!r}")
        if self.max_replicas and self.max_replicas < self.min_replicas:
            raise ValueError("--max-replicas is below --min-replicas")
        return self

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
