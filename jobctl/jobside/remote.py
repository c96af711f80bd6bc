"""The ledger as a job sees it: through its runner, so under any user and any interpreter."""

from typing import Any

from jobctl.jobside.channel import current


class RunnerDesk:
    def submit(self, job_id: str, arguments: list[str], options: dict[str, Any]) -> Any:
        return current().ask("submit", job_id, arguments, options)

    def job_of(self, run: int) -> Any:
        return current().ask("job_of", run)

    def outcomes(self, ids: list[int]) -> Any:
        return current().ask("outcomes", ids)

    def read(self, run: int, kind: str, cursor: int) -> Any:
        return current().ask("read", run, kind, cursor)

    def feed(self, run: int, kind: str, position: int, text: str) -> Any:
        return current().ask("feed", run, kind, position, text)

    def cancel(self, ids: list[int]) -> Any:
        return current().ask("cancel", ids)

    def count(self, job: str | None, state: str | None, queue: str | None) -> Any:
        return current().ask("count", job, state, queue)

    def mark(self) -> int:
        return current().news

    def wait(self, mark: int, timeout: float) -> None:
        current().ask("wait", mark, timeout)

    def set_waiting(self, job: str, is_waiting: bool) -> None:
        if is_waiting:
            current().ask("waiting", job)
        else:  # the collector may close an abandoned wait in the middle of another request
            current().send("awake", job)

    def close(self) -> None:
        """The line belongs to the process."""
