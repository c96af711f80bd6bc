"""The exceptions that users meet. Each message names the cause and is safe to print."""


class JobctlError(Exception):
    """Something that jobctl was asked to do could not be done."""


class InvalidInput(JobctlError, ValueError):
    """A value, a file or a call breaks a rule. Nothing was changed."""


class NotFound(InvalidInput, LookupError):
    """No job, run or queue has that name."""


class StoreError(JobctlError):
    """The state cannot be read or written."""


class StoreBusy(StoreError):
    """Another process holds the state's write lock for longer than we can wait."""


class Deadlock(JobctlError):
    """A job waits for a child that cannot start until the job itself has ended."""


class JobFailed(JobctlError):
    """A run ended without succeeding."""

    def __init__(
        self, run_id: int, job: str, state: str, reason: str | None, error: str | None
    ) -> None:
        super().__init__(run_id, job, state, reason, error)
        self.run_id, self.job, self.state = run_id, job, state
        self.reason, self.error = reason, error

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        error = f": {self.error}" if self.error else ""
        return f"run {self.run_id} of {self.job} {self.state}{reason}{error}"


class Cancelled(BaseException):
    """Raised inside a job on a timeout, a cancel or a shutdown. `except Exception` lets it by."""


def suggest(name: str, known: "list[str]") -> str:
    """The end of a message about a mistyped name: the likely spelling, or nothing."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""
