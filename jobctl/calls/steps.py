"""The logic of each call, shared by the blocking and the asynchronous client.

A wait is a generator of lists: what is new, or an empty list when it is time to sleep.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple, TypedDict

from jobctl.calls import payload
from jobctl.calls.desk import Desk
from jobctl.errors import InvalidInput, JobFailed, NotFound

Arguments = Mapping[str, Any]
Progress = Callable[[int, int], object]
Timeout = float | timedelta | None
_WINDOW = 250
_UNFINISHED = ("held", "queued", "running")


class Options(TypedDict, total=False):
    delay: float | timedelta | str | None
    at: datetime | str | None
    expires: float | timedelta | datetime | str | None
    priority: int | None
    key: str | None


class Status(NamedTuple):
    id: int
    state: str
    reason: str | None
    result: str | None
    error: str | None
    progress: float | None
    progress_message: str | None

    @property
    def ended(self) -> bool:
        return self.state not in _UNFINISHED

    def value(self, job: str) -> Any:
        if self.state != "succeeded":
            raise JobFailed(self.id, job, self.state, self.reason, self.error)
        return None if self.result is None else json.loads(self.result)


def _current_trace() -> str | None:
    if tracing := sys.modules.get("opentelemetry.trace"):
        span = tracing.get_current_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    return os.environ.get("TRACEPARENT")


def _submit(desk: Desk, job: object, texts: list[str], options: Options) -> list[int]:
    wire: dict[str, Any] = {}
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"unknown option {name!r}; a job's own arguments go in a dict")
        if isinstance(value, timedelta):
            wire[name] = value.total_seconds()
        elif value is not None:
            wire[name] = value.isoformat() if isinstance(value, date) else value
    if trace := _current_trace():
        wire["trace"] = trace
    return desk.submit(name_of(job), texts, wire)


def name_of(job: object) -> str:
    """A job is given by its id, or as its decorated function."""
    name = getattr(job, "job_id", job)
    if not isinstance(name, str):
        raise InvalidInput(f"expected a job's id or an @job function, got {job!r:.80}")
    return name


def trigger(desk: Desk, job: object, args: Arguments | None, options: Options) -> int:
    if args is None:
        return _submit(desk, job, ["{}"], options)[0]
    if not isinstance(args, Mapping):
        raise InvalidInput("the arguments must be a mapping of names to values")
    streams = {name: value for name, value in args.items() if hasattr(value, "__next__")}
    if streams and options.get("key"):
        raise InvalidInput("a run with a key cannot take an iterator, since it may exist already")
    values = {**args, **{name: {payload.STREAM: name} for name in streams}}
    [run] = _submit(desk, job, [payload.encode_arguments(values)], options)
    for name, source in streams.items():
        from jobctl.calls.streaming import feed

        feed(desk, run, name, source)
    return run


def batch(desk: Desk, job: object, items: Iterable[Arguments], options: Options) -> list[int]:
    if options.get("key"):
        raise InvalidInput("a key names one run, so a batch cannot have one")
    texts: list[str] = []
    try:
        for item in items:
            texts.append(payload.encode_arguments(item))
    except InvalidInput as error:
        raise InvalidInput(f"item {len(texts)}: {error}") from None
    return _submit(desk, job, texts, options)


def statuses(desk: Desk, ids: list[int]) -> list[Status]:
    found = [*map(Status._make, desk.outcomes(ids))]
    if len(found) < len(ids):
        missing = min(set(ids).difference(status.id for status in found))
        raise NotFound(f"there is no run {missing}; it may have been pruned")
    return found


def endings(desk: Desk, ids: list[int]) -> Iterator[list[Status]]:
    """The runs as they end. Runs start in order, so most looks stop after the first few."""
    windows = [ids[start : start + _WINDOW] for start in range(0, len(ids), _WINDOW)]
    look_at_all = time.monotonic() + 2
    while windows:
        thorough, began = time.monotonic() > look_at_all, time.monotonic()
        for window in windows:
            found = statuses(desk, window)
            if ended := [status for status in found if status.ended]:
                window[:] = [status.id for status in found if not status.ended]
                yield ended
            elif not thorough and all(status.state != "running" for status in found):
                break
        if thorough:
            look_at_all = time.monotonic() + max(1, 10 * (time.monotonic() - began))
        if windows := [window for window in windows if window]:
            yield []


def values(desk: Desk, run: int, job: str) -> Iterator[list[Any]]:
    """What a run yields. A retry goes on after the values that were delivered already."""
    cursor = delivered = 0
    while True:
        [status] = statuses(desk, [run])
        while page := desk.read(run, "value", cursor):
            cursor = page[-1][0]
            if fresh := [(position, text) for _, position, text in page if position >= delivered]:
                by_position = dict(reversed(fresh))
                delivered = max(by_position) + 1
                yield [json.loads(by_position[position]) for position in sorted(by_position)]
        if status.ended:
            status.value(job)
            return
        yield []


def in_order(
    desk: Desk, ids: list[int], job: str, progress: Progress | None
) -> Iterator[list[list[Any]]]:
    """One list of all the results, once every run has ended."""
    ended: dict[int, Status] = {}
    for some in endings(desk, ids):
        ended |= {status.id: status for status in some}
        if not some:
            yield []
        elif progress:
            progress(len(ended), len(ids))
    yield [[ended[run].value(job) for run in ids]]


def seconds(timeout: Timeout) -> float | None:
    if timeout is None or isinstance(timeout, (int, float)):
        return timeout
    if not isinstance(timeout, timedelta):
        raise InvalidInput(f"timeout = {timeout!r:.80}: expected seconds or a timedelta")
    return timeout.total_seconds()


class Deadline:
    def __init__(self, timeout: Timeout, job: str) -> None:
        self._timeout, self._job = seconds(timeout), job
        self._at = None if self._timeout is None else time.monotonic() + self._timeout

    def remaining(self) -> float:
        if self._at is None:
            return 1.0
        if (left := self._at - time.monotonic()) <= 0:
            raise TimeoutError(f"{self._job} has not ended after {self._timeout} s, and goes on")
        return left
