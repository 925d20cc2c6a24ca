"""Errors as `application/problem+json`."""

import logging
import re
import traceback
from dataclasses import dataclass
from http import HTTPStatus

from starlette.responses import JSONResponse

MEDIA_TYPE = "application/problem+json"

# An option, a query parameter, or something in backticks to be typed.
_FOR_PROGRAMMERS = re.compile(r"(?<!\S)--[a-z]|\s\?\w+=|`[^`]+`")
_ASIDE = re.compile(r" \(--[a-z][^()]*\)")
_QUESTION_OPTION = re.compile(r"(?<= a )--(?=question)")
_MESSAGES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "this is not a valid key; check that you have copied all of it",
}

_log = logging.getLogger("ray.serve")


@dataclass
class Problem:
    title: str
    status: int
    detail: str
    message: str
    """The same for a person at a browser: it names no option, header or command."""


class RefusedError(Exception):
    def __init__(self, status: int, detail: str, retry_after: int | None = None) -> None:
        super().__init__(status, detail, retry_after)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    def response(self) -> JSONResponse:
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else {}
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        if self.status == HTTPStatus.REQUEST_TIMEOUT:
            headers["Connection"] = "close"
        return JSONResponse(vars(self.problem()), self.status, headers, MEDIA_TYPE)

    def problem(self) -> Problem:
        detail = self.detail.encode(errors="replace").decode()
        message = _MESSAGES.get(self.status) or in_plain_words(detail)
        return Problem(HTTPStatus(self.status).phrase, self.status, detail, message)


def in_plain_words(detail: str) -> str:
    """An error gives its cause and then remedies. Those that a browser cannot follow are cut."""
    cause, *remedies = _QUESTION_OPTION.sub("", _ASIDE.sub("", detail)).split("; ")
    kept = (one for one in remedies if not _FOR_PROGRAMMERS.search(one))
    return "; ".join([cause.replace("`", ""), *kept])


def busy(detail: str) -> RefusedError:
    return RefusedError(503, f"{detail}; try again", retry_after=1)


def our_fault(error: BaseException) -> RefusedError:
    """Logs where it happened, but not its message, which may quote a document."""
    places = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s\n%s", type(error).__name__, places)
    return RefusedError(500, "the server failed on this request; its log says where")
