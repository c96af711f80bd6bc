"""What the runner knows about one attempt while it lasts."""

import signal
import time

from jobctl.model.job import Job
from jobctl.model.run import Claim, Outcome
from jobctl.model.values import format_duration
from jobctl.runner.output import Output
from jobctl.system.children import Exit

_WHY_STOPPED = {
    "interrupted": "the daemon was stopped",
    "lost": "its node lost the database, and with it the lock",
}


class Attempt:
    def __init__(self, job: Job, claim: Claim, started_at: float | None = None) -> None:
        self.job, self.claim = job, claim
        self.started_at = started_at
        self.output = Output(job.log_limit)
        self.values: list[tuple[float, int, bytes]] = []  # not written yet: time, position, JSON
        self.yielded = self.unwritten_bytes = 0
        self.progress: tuple[float, str | None] | None = None
        self.result: str | None = None
        self.exception: tuple[str, str] | None = None
        self.stopped_for: str | None = None
        self.children: set[int] = set()
        self.rejoined: set[int] = set()  # older runs that it was given for a key
        self.outcome: Outcome | None = None

    def failure(self, reason: str, error: str, exit_code: int | None = None) -> Outcome:
        run, attempt = self.claim[:2]
        return Outcome(
            run, attempt, self.started_at, time.time(), None, exit_code, reason=reason, error=error
        )

    def outcome_of(self, end: Exit | None) -> Outcome:
        """`end` is None if the exit status went down with the template."""
        if end is None:
            return self.failure(self.stopped_for or "lost", "its exit status could not be read")
        code, reason, error, traceback = end.code, None, None, None
        if code < 0:
            reason, error = "signal", f"killed by {_signal_name(-code)}"
        elif self.exception:
            reason, (error, traceback) = "exception", self.exception
        elif code:
            reason, error = "exit", f"exit code {code}"
        if self.stopped_for == "timeout":
            reason, error = "timeout", f"timed out after {format_duration(self.job.timeout or 0)}"
        elif self.stopped_for:
            reason, error = self.stopped_for, _WHY_STOPPED.get(self.stopped_for)
        result, status = None if reason else self.result, code if code >= 0 else 128 - code
        ending = result, status, end.cpu, end.memory, reason, error, traceback
        return Outcome(self.claim.id, self.claim.attempt, self.started_at, time.time(), *ending)


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in signal.Signals else f"signal {number}"
