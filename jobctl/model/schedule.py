"""When a job is due: cron, an interval or one instant, within its bounds."""

import math
import zlib
from typing import Protocol

from jobctl.model.cron import CronExpression
from jobctl.model.job import Job
from jobctl.model.values import zone

REBOOT = "@reboot"


class Series(Protocol):
    """An ordered set of instants. Spans exclude `after` and include `until`."""

    fixed_time: bool

    def after(self, moment: float) -> float | None: ...
    def count(self, after: float, until: float) -> int: ...
    def last(self, after: float, until: float, n: int) -> list[float]: ...


class Interval:
    """Counts in whole milliseconds, so that every process computes the very same instants."""

    __slots__ = ("_origin", "_step", "fixed_time")

    def __init__(self, seconds: float, origin: float) -> None:
        self._step, self._origin = round(seconds * 1000), round(origin * 1000)
        self.fixed_time = False

    def _slot(self, index: int) -> float:
        return (self._origin + index * self._step) / 1000

    def _index(self, moment: float) -> int:
        """Of the last slot at or before `moment`."""
        index = (round(moment * 1000) - self._origin) // self._step
        return index - (self._slot(index) > moment)

    def after(self, moment: float) -> float | None:
        return self._slot(self._index(moment) + 1)

    def count(self, after: float, until: float) -> int:
        return self._index(until) - self._index(after)

    def last(self, after: float, until: float, n: int) -> list[float]:
        end = self._index(until) + 1
        return [*map(self._slot, range(max(self._index(after) + 1, end - n), end))]


class Schedule:
    """A job's slots, and what becomes of those that were missed."""

    __slots__ = ("_after", "_series", "_until", "catch_up", "jitter", "job", "most_late")

    def __init__(self, job: Job, series: Series) -> None:
        first, last = job.start, job.end
        if job.at is not None:
            first = last = round(job.at * 1000) / 1000
        self._after = -math.inf if first is None else math.nextafter(first, -math.inf)
        self._until = math.inf if last is None else last
        self._series = series
        self.job, self.jitter, self.catch_up = job.id, job.jitter, job.catch_up
        self.most_late = {"none": 0, "latest": 1, "all": job.catch_up_limit}[job.catch_up]

    @property
    def fixed_time(self) -> bool:
        return self._series.fixed_time

    def after(self, moment: float) -> float | None:
        slot = self._series.after(max(moment, self._after))
        return slot if slot is not None and slot <= self._until else None

    def count(self, after: float, until: float) -> int:
        after, until = max(after, self._after), min(until, self._until)
        return self._series.count(after, until) if after < until else 0

    def last(self, after: float, until: float, n: int) -> list[float]:
        after, until = max(after, self._after), min(until, self._until)
        return self._series.last(after, until, n) if after < until and n else []

    def upcoming(self, after: float, n: int) -> list[float]:
        slots: list[float] = []
        while len(slots) < n and (slot := self.after(slots[-1] if slots else after)) is not None:
            slots.append(slot)
        return slots

    def due(self, slot: float) -> float:
        """The slot, delayed by a jitter that every node and restart agrees on."""
        if not self.jitter:
            return slot
        mixed = zlib.crc32(f"{self.job}/{slot}".encode()) * 0x9E3779B1 % (1 << 32)
        return slot + self.jitter * mixed / (1 << 32)


def runs_at_boot(job: Job) -> bool:
    return job.cron is not None and job.cron.strip().lower() == REBOOT


def schedule_of(job: Job) -> Schedule | None:
    """None for a job that the clock never starts."""
    if job.cron is not None and not runs_at_boot(job):
        return Schedule(job, CronExpression(job.cron, zone(job.timezone)))
    if job.every is not None:
        return Schedule(job, Interval(job.every, job.start or 0))
    if job.at is not None:
        return Schedule(job, Interval(1, job.at))
    return None
