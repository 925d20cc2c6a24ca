"""Errors as `application/problem+json`."""

import logging
import traceback
from dataclasses import dataclass
from http import HTTPStatus

from starlette.responses import JSONResponse

MEDIA_TYPE = "application/problem+json"

_log = logging.getLogger("ray.serve")


@dataclass
class Problem:
    title: str
    status: int
    detail: str


class RefusedError(Exception):
    def __init__(self, status: int, detail: str, retry_after: int | None = None) -> None:
        super().__init__(status, detail, retry_after)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    def response(self) -> JSONResponse:
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else {}
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        detail = self.detail.encode(errors="replace").decode()
        problem = Problem(HTTPStatus(self.status).phrase, self.status, detail)
        return JSONResponse(vars(problem), self.status, headers, MEDIA_TYPE)


def busy(detail: str) -> RefusedError:
    return RefusedError(503, f"{detail}; try again", retry_after=1)


def our_fault(error: BaseException) -> RefusedError:
    """Logs where it happened, but not its message, which may quote a document."""
    places = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s\n%s", type(error).__name__, places)
    return RefusedError(500, "the server failed on this request; its log says where")
