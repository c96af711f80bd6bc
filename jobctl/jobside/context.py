"""What a job knows about its run."""

from __future__ import annotations

from jobctl.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime
    from typing import Any


class Parent:
    """The run that called this one, or whose ending set off this hook."""

    def __init__(self, facts: dict[str, Any]) -> None:
        self.id: int = facts["id"]
        self.job: str = facts["job"]
        self.state: str = facts["state"]
        self.reason: str | None = facts["reason"]
        self.exit_code: int | None = facts["exit_code"]
        self.args: dict[str, Any] = facts["args"]
        self.result: Any = facts["result"]
        self.error: str | None = facts["error"]
        self.traceback: str | None = facts["traceback"]

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.job}: {self.state}>"


def report_progress(fraction: float, message: str | None) -> None:
    from jobctl.jobside.channel import current

    if not 0 <= fraction <= 1:
        raise InvalidInput(f"progress is a fraction from 0 to 1, not {fraction!r}")
    current().send("progress", float(fraction), None if message is None else str(message)[:1000])


class Context:
    """Passed to a job that has a parameter named `ctx`, or annotated `Context`."""

    def __init__(
        self, job: str, run_id: int, attempt: int, scheduled_at: str, is_async: bool = False
    ) -> None:
        self.job, self.run_id, self.attempt = job, run_id, attempt
        self._scheduled_at, self._is_async = scheduled_at, is_async
        self._client: Any = None

    @property
    def scheduled_at(self) -> datetime:
        """The slot, or the time that an on-demand run was queued for."""
        from datetime import datetime

        return datetime.fromisoformat(self._scheduled_at)

    @property
    def parent(self) -> Parent | None:
        from jobctl.jobside.channel import current

        facts = current().ask("parent")
        return Parent(facts) if facts else None

    def progress(self, fraction: float, message: str | None = None) -> None:
        report_progress(fraction, message)

    @property
    def client(self) -> Any:
        """Calls other jobs as children of this run: an `AsyncClient` in an `async def` job."""
        if self._client is None:
            from jobctl.jobside.remote import RunnerDesk

            if self._is_async:
                from jobctl.calls.asynchronous import AsyncCaller

                self._client = AsyncCaller(RunnerDesk())
            else:
                from jobctl.calls.blocking import Caller

                self._client = Caller(RunnerDesk())
        return self._client
