"""The errors that are shown as one line. Anything else is a bug and keeps its traceback."""

from collections.abc import Sequence


class UserError(Exception):
    """A mistake in what the user gave us. The message names the file, the place and the remedy."""


class NotFoundError(UserError):
    """Nothing has that name."""


class ConflictError(UserError):
    """Something else in the store stands in the way."""


class DamagedError(UserError):
    """Stored files are not what was written."""


class JobFailedError(Exception):
    """The input was fine, but the work could not be finished."""


def cause_of(error: BaseException) -> str:
    """One line. A bug's is led by its type, without which a KeyError would say nothing."""
    line = next(iter(str(error).strip().splitlines()), "")
    if isinstance(error, UserError | JobFailedError | OSError):
        return line
    return f"{type(error).__name__}: {line}".removesuffix(": ")


def number_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def some_of(names: Sequence[str], most: int = 10) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more} more" * (more > 0)
