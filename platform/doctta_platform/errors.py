"""The errors that are shown as one line. Anything else is a bug and keeps its traceback."""


class UserError(Exception):
    """A mistake in what the user gave us. The message names the file, the place and the remedy."""


class NotFoundError(UserError):
    """Nothing has that name."""


class DamagedError(UserError):
    """Stored files are not what was written."""


class JobFailedError(Exception):
    """The input was fine, but the work could not be finished."""
