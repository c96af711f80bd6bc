"""A run, its events, and what follows from the way an attempt ended."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

from jobctl.model.job import Job

# planned ─► held ─► queued ◄─► running ─► succeeded | failed | cancelled
#    └─────────┴───────┴─► skipped | cancelled
# A planned run is a slot written ahead of time. Users never see one.
WAITING = ("held", "queued")
ENDED = ("succeeded", "failed", "cancelled", "skipped")
STATES = (*WAITING, "running", *ENDED)

LONGEST_BACKOFF = 3600.0


@dataclass(slots=True)
class Run:
    """A row of the ledger. `args`, `result` and `options` are JSON text."""

    id: int
    job: str
    queue: str
    state: str
    reason: str | None
    origin: str  # schedule, catch_up, call or hook
    attempt: int
    retries: int | None  # in place of the job's
    count: int
    priority: int
    key: str | None
    parent: int | None
    rerun_as: int | None
    args: str
    created_at: float
    scheduled_at: float
    slot: float | None  # for a stretch of skipped slots, the last of them
    due_at: float | None
    expires_at: float | None
    started_at: float | None
    ended_at: float | None
    node: str | None
    exit_code: int | None
    result: str | None
    error: str | None
    traceback: str | None
    cpu: float | None
    memory: int | None
    progress: float | None
    progress_message: str | None
    stop: str | None  # why it was asked to end: cancelled or replaced
    trace: str | None  # the caller's W3C traceparent
    options: str | None  # a front's own data about the run

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def duration(self) -> float | None:
        if self.started_at is None or self.ended_at is None:
            return None
        return max(0.0, self.ended_at - self.started_at)


class Claim(NamedTuple):
    """A run that a runner may start."""

    id: int
    attempt: int
    args: str
    scheduled_at: float
    parent: int | None
    trace: str | None
    priority: int
    depth: int


class Event(NamedTuple):
    """An entry in a run's stream: stdout, stderr, value, input, or an earlier attempt's outcome."""

    id: int
    run: int
    attempt: int
    at: float
    kind: str
    position: int  # bytes of output, or values, before it in this attempt
    data: bytes


class Outcome(NamedTuple):
    """How an attempt ended. No reason means success."""

    run: int
    attempt: int
    started_at: float | None
    ended_at: float
    result: str | None = None
    exit_code: int | None = None
    cpu: float | None = None
    memory: int | None = None
    reason: str | None = None
    error: str | None = None
    traceback: str | None = None

    def shifted(self, seconds: float) -> Outcome:
        started_at = self.started_at and self.started_at + seconds
        return self._replace(started_at=started_at, ended_at=self.ended_at + seconds)


class Verdict(NamedTuple):
    state: str
    reason: str | None
    hooks: list[str]
    delay: float = 0.0


def backoff(job: Job, run: int, attempt: int) -> float:
    """The wait after this attempt has failed."""
    if isinstance(job.backoff, list):
        return job.backoff[min(attempt, len(job.backoff)) - 1] if job.backoff else 0.0
    spread = 1 + zlib.crc32(b"%d/%d" % (run, attempt)) / (1 << 34)
    doubled = job.backoff * 2.0 ** min(attempt - 1, 32) * spread
    return min(doubled, max(LONGEST_BACKOFF, job.backoff))


def judge(job: Job, outcome: Outcome, stop: str | None) -> Verdict:
    """The run's next state. `stop` is a request to end it, which may have come too late."""
    if outcome.reason is None:
        return Verdict("succeeded", None, job.on_success + job.on_finish)
    if stop:
        return Verdict("cancelled", None if stop == "cancelled" else stop, job.on_finish)
    if outcome.attempt <= job.retries:
        delay = backoff(job, outcome.run, outcome.attempt)
        return Verdict("queued", outcome.reason, job.on_retry, delay)
    return Verdict("failed", outcome.reason, job.on_failure + job.on_finish)


class Lane(NamedTuple):
    """Waiting runs that the same things can block. A claim looks only at the head of each lane."""

    job: str
    kind: str  # call, retry, schedule or catch_up
    node: str  # the only node that may run them, or empty
    queue: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> Lane:
        return cls(*text.split("/", 3))

    @property
    def scheduled(self) -> bool:
        return self.kind in ("schedule", "catch_up")
