"""What a blocking and an asynchronous run have in common."""

from jobctl.calls import steps
from jobctl.calls.desk import Desk


class Handle:
    def __init__(self, desk: Desk, id: int, job: str, ended: steps.Status | None = None) -> None:
        self._desk, self._ended = desk, ended
        self.id, self.job = id, job

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.job}>"

    def _status(self) -> steps.Status:
        return self._ended or steps.statuses(self._desk, [self.id])[0]

    @property
    def state(self) -> str:
        """held, queued, running, succeeded, failed, cancelled or skipped, as of now."""
        return self._status().state

    @property
    def progress(self) -> tuple[float | None, str | None]:
        """The fraction and the message that the job last reported."""
        return self._status()[-2:]
