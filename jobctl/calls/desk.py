"""What a caller needs from the ledger. A job gets the same from its runner."""

from typing import Any, Protocol


class Desk(Protocol):
    def submit(self, job_id: str, arguments: list[str], options: dict[str, Any], /) -> list[int]:
        """Queue a run for each JSON text, all or none."""

    def job_of(self, run: int, /) -> str: ...

    def outcomes(self, ids: list[int], /) -> list[Any]:
        """(id, state, reason, result, error, progress, progress message) of each run."""

    def read(self, run: int, kind: str, cursor: int, /) -> list[Any]:
        """The next (cursor, position, text) entries of one kind in a run's stream."""

    def feed(self, run: int, kind: str, position: int, text: str, /) -> bool:
        """Add to a run's input. False once the run has ended."""

    def cancel(self, ids: list[int], /) -> int: ...

    def count(self, job: str | None, state: str | None, queue: str | None, /) -> int: ...

    def mark(self) -> int: ...

    def wait(self, mark: int, timeout: float, /) -> None:
        """Sleep until something may have changed since the mark was taken."""

    def set_waiting(self, job: str, is_waiting: bool, /) -> None:
        """Say whether the caller waits for runs of this job or, with no job, for its input."""

    def close(self) -> None: ...
