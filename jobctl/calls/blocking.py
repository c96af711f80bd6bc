"""The client that blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar, Unpack

from jobctl.calls import steps
from jobctl.calls.bar import reporting
from jobctl.calls.desk import Desk
from jobctl.calls.handle import Handle
from jobctl.calls.steps import Arguments, Options, Timeout

T = TypeVar("T")
JobName = str | Callable[..., Any]


def _follow(desk: Desk, job: str, wait: Iterator[list[T]], timeout: Timeout) -> Iterator[T]:
    deadline, waiting = steps.Deadline(timeout, job), False
    try:
        mark = desk.mark()
        for items in wait:
            yield from items
            if not items:
                if not waiting:
                    desk.set_waiting(job, True)
                    waiting = True
                desk.wait(mark, deadline.remaining())
                mark = desk.mark()
    finally:
        if waiting:
            desk.set_waiting(job, False)


class Run(Handle):
    def result(self, timeout: Timeout = None) -> Any:
        """Wait for the end and return the job's value. Raises JobFailed or TimeoutError."""
        if self._ended is None:
            [self._ended] = _follow(
                self._desk, self.job, steps.endings(self._desk, [self.id]), timeout
            )
        return self._ended.value(self.job)

    def stream(self, timeout: Timeout = None) -> Iterator[Any]:
        """What a generator job yields, from its first value on."""
        return _follow(self._desk, self.job, steps.values(self._desk, self.id, self.job), timeout)

    def cancel(self) -> bool:
        """Cancel the run and its children. False if it had ended."""
        return self._desk.cancel([self.id]) > 0


class Batch:
    def __init__(self, desk: Desk, ids: list[int], job: str) -> None:
        self._desk, self.ids, self.job = desk, ids, job

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Run]:
        return (Run(self._desk, run, self.job) for run in self.ids)

    def results(
        self, timeout: Timeout = None, *, progress: bool | steps.Progress = False
    ) -> list[Any]:
        """The values, in input order. When all have ended, raises for the first that failed."""
        with reporting(progress, self.job, len(self)) as report:
            wait = steps.in_order(self._desk, self.ids, self.job, report)
            [values] = _follow(self._desk, self.job, wait, timeout)
        return values

    def as_completed(self, timeout: Timeout = None) -> Iterator[Run]:
        for status in _follow(self._desk, self.job, steps.endings(self._desk, self.ids), timeout):
            yield Run(self._desk, status.id, self.job, status)

    def cancel(self) -> int:
        """Returns how many runs had not ended yet, children included."""
        return self._desk.cancel(self.ids)


class Caller:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def trigger(
        self, job: JobName, args: Arguments | None = None, **options: Unpack[Options]
    ) -> Run:
        """Queue a run. It is on disk when this returns, whether or not a daemon is running."""
        return Run(self._desk, steps.trigger(self._desk, job, args, options), steps.name_of(job))

    def run(
        self,
        job: JobName,
        args: Arguments | None = None,
        *,
        timeout: Timeout = None,
        **options: Unpack[Options],
    ) -> Any:
        """Trigger, wait, and return the value."""
        timeout = steps.seconds(timeout)
        return self.trigger(job, args, **options).result(timeout)

    def stream(
        self,
        job: JobName,
        args: Arguments | None = None,
        *,
        timeout: Timeout = None,
        **options: Unpack[Options],
    ) -> Iterator[Any]:
        """Trigger a generator job, and iterate over what it yields."""
        timeout = steps.seconds(timeout)
        return self.trigger(job, args, **options).stream(timeout)

    def batch(self, job: JobName, items: Iterable[Arguments], **options: Unpack[Options]) -> Batch:
        """Queue a run for each set of arguments: all of them or, on an error, none."""
        return Batch(self._desk, steps.batch(self._desk, job, items, options), steps.name_of(job))

    def get(self, run_id: int) -> Run:
        """A run that was triggered earlier, by any process."""
        return Run(self._desk, run_id, self._desk.job_of(run_id))

    def count(
        self, job: JobName | None = None, state: str | None = None, queue: str | None = None
    ) -> int:
        return self._desk.count(None if job is None else steps.name_of(job), state, queue)

    def close(self) -> None:
        self._desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
