"""`isolation = "reuse"`: long-lived processes that take runs in batches."""

import contextlib
import os
import select
import socket
import time
from collections.abc import Callable
from typing import Any

from jobctl.errors import JobctlError
from jobctl.jobside.sheet import HEADER, SIZE
from jobctl.model.job import Job
from jobctl.model.run import Outcome
from jobctl.model.values import storable
from jobctl.runner import sheets, variables
from jobctl.runner.attempt import Attempt
from jobctl.runner.forked import ForkedProcess
from jobctl.runner.host import Host
from jobctl.runner.templates import IDLE_FOR, Templates
from jobctl.system.children import Exit
from jobctl.system.files import stamp
from jobctl.system.link import Link

_BATCH_SECONDS = 0.01
_LARGEST_BATCH = 500
_LAST_START = 0.1  # so long after it got a batch, a worker begins no more of it
_RUNS_A_WORKER = 200_000  # the C library keeps every value that a variable has had


def _env_stamp(job: Job) -> int:
    return stamp(job.env_file) if job.env_file else 0


class Worker(ForkedProcess):
    def __init__(self, host: Host, job: Job, templates: Templates, pool: Workers) -> None:
        super().__init__(host, job, templates)
        self._pool = pool
        self.env_stamp = _env_stamp(job)
        self._sheet = -1
        self._greeted = self._sent = self._is_last = False
        self._attempts: dict[int, Attempt] = {}
        self._settled = self._begun = self._read_to = 0
        self._last_started_at = 0.0
        self._stop_when_known: list[tuple[str, set[int] | None, float | None]] = []
        self.runs = 0
        self.idle_since = 0.0

    def _proceed(self) -> None:
        if self.pid and not self._greeted:
            self._greeted = True
            self.links[0].send(self._order)
        if self._sheet >= 0 and self._is_due and self.claims and not self._sent:
            self._send_batch()

    def on_message(self, link: Link, message: list[Any]) -> None:
        if message == ["ready"] and self._sheet < 0:
            self._give_sheet(link)
        elif message == ["idle"]:
            self._on_idle()
        else:
            super().on_message(link, message)

    def _give_sheet(self, link: Link) -> None:
        path = self.host.journal.directory / self.token
        try:
            self._sheet = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            os.posix_fallocate(self._sheet, 0, SIZE)  # a full disk would kill it with SIGBUS
            socket.send_fds(link.socket, [b"s"], [self._sheet])
        except OSError as error:
            if not isinstance(error, ConnectionError):
                self.host.on_trouble(f"cannot write {path}: {error.strerror}")
            self.withdraw()
        else:
            self._proceed()

    def _send_batch(self) -> None:
        sheets.reset(self._sheet)
        if not self._note(on_sheet=True):
            self.withdraw()
            return
        self._sent, self._is_last = True, False
        self._settled, self._begun, self._read_to = 0, 0, HEADER.size
        runs: list[tuple[object, ...]] = []
        zone, tracing, previous = self.job.timezone, self.host.tracing, None
        for claim in self.claims:
            run, attempt, arguments, scheduled_at, _, trace, _, _ = claim
            exported = None
            if previous != (previous := (attempt, arguments, scheduled_at, trace)) or tracing:
                exported = variables.of_arguments(arguments) | variables.of_trace(claim, tracing)
                moment = variables.iso_time(scheduled_at, zone)
            runs.append((run, attempt, arguments, moment, exported))
        self.links[0].send((time.monotonic() + _LAST_START, runs))
        self._timer = self.host.loop.later(_LAST_START + 0.005, self._on_overrun)

    def _harvest(self) -> None:
        """Record the results that the worker has put on its sheet."""
        if not self._sent or self._stopping:
            return
        self._begun, self._last_started_at, self._read_to, results = sheets.read(
            self._sheet, self._read_to
        )
        claims, plain, late = self.claims, [], 0.0
        for place, started_at, ended_at, result in results:
            if place != self._settled or place >= len(claims):
                break
            self._settled += 1
            claim = claims[place]
            outcome = Outcome(claim[0], claim[1], started_at, ended_at, result, 0)
            if place in self._attempts:
                self.host.recorder.ended(self._attempts.pop(place), outcome)
            else:
                plain.append(outcome)
                late += started_at - claim[3]
        if plain:
            self.host.recorder.succeeded(self.job, plain, late)
            self._pool.observe(self.job, (plain[-1][3] - (plain[0][2] or 0)) / len(plain))

    def current(self) -> Attempt | None:
        self._harvest()
        place = self._settled
        if not self._sent or place >= min(self._begun, len(self.claims)):
            return None
        if place not in self._attempts:
            self._attempts[place] = Attempt(self.job, self.claims[place], self._last_started_at)
        return self._attempts[place]

    def _read(self, pipe: int) -> bool:
        """Only while a pipe holds something is the worker sure to stay with the marked run."""
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        return bool(poll.poll(0)) and super()._read(pipe)

    def end_current(
        self, place: int, started_at: float, ended_at: float, result: str, failure: list[Any] | None
    ) -> None:
        """An outcome that the sheet has no room or no words for."""
        if (attempt := self.current()) is None or place != self._settled or self._stopping:
            return
        outcome = Outcome(*attempt.claim[:2], float(started_at), float(ended_at), str(result), 0)
        if failure:
            reason, code, error, traceback = failure
            outcome = outcome._replace(
                result=None,
                reason="exit" if reason == "exit" else "exception",
                exit_code=int(code) & 0xFF,
                error=storable(error),
                traceback=traceback and storable(traceback),
            )
        self._settled += 1
        self.host.recorder.ended(self._attempts.pop(place), outcome)

    def _on_overrun(self) -> None:
        """The batch is slow. Its unbegun runs go to others, and the one in hand gets its limits."""
        attempt = self.current()
        self._is_last = True
        kept = max(1, self._begun)
        self.host.recorder.release(self.claims[kept:])
        self.claims = self.claims[:kept]
        self._pool.observe(self.job, _LAST_START / kept)
        if attempt is None:
            self._timer = self.host.loop.later(0.05, self._on_overrun)
        else:
            self._limit_time(attempt)
        requests, self._stop_when_known = self._stop_when_known, []
        for request in requests:
            self.stop(*request)

    def stop(self, reason: str, runs: set[int] | None = None, grace: float | None = None) -> None:
        if runs is not None and runs.isdisjoint(claim.id for claim in self.claims):
            return
        if not self._sent:
            self.withdraw()
        elif not self._is_last:  # a signal now could hit the run after the one that is meant
            self._stop_when_known = [*self._stop_when_known[-3:], (reason, runs, grace)]
        elif (attempt := self.current()) is None:
            if not self._begun:
                self._terminate(grace)
        elif runs is None or attempt.claim.id in runs:
            attempt.stopped_for = attempt.stopped_for or reason
            self._terminate(grace)

    def _on_idle(self) -> None:
        if not self._sent or self._stopping:
            return
        self._harvest()
        self._attempts.clear()
        self.runs += self._settled
        self.host.recorder.release(self.claims[self._settled :])
        self._sent, self._stop_when_known = False, []
        self._vacate()
        self.host.wake(0)
        self.idle_since = time.monotonic()
        self._pool.rest(self)

    def _record(self, end: Exit | None) -> None:
        attempt = self.current()
        if attempt:
            outcome = attempt.outcome_of(end)._replace(cpu=None, memory=None)
            if outcome.reason is None:
                outcome = attempt.failure("exit", "the worker exited in the middle of the run", 0)
            self.host.recorder.ended(attempt, outcome)
        elif self.claims and not (self.runs or self._begun) and end and end.code not in (-9, -15):
            self.fail_to_start(JobctlError(f"the worker exited at its start, with {end.code}"))
            return
        done = self._settled + bool(attempt) if self._sent else 0
        self.host.recorder.release(self.claims[done:])

    def _dispose(self) -> None:
        super()._dispose()
        self._sent = False
        self._pool.forget(self)
        if self._sheet >= 0:
            os.close(self._sheet)
            self._sheet = -1
            # Recovery needs the sheet until its results are in the ledger.
            self._pool.spent.append(self.token)


class Workers:
    """The idle workers, and how long each job's runs take."""

    def __init__(self, host: Host, templates: Templates) -> None:
        self._host, self._templates = host, templates
        self._idle: dict[Worker, None] = {}
        self._seconds: dict[str, float] = {}
        self.spent: list[str] = []

    def observe(self, job: Job, seconds: float) -> None:
        # Quick to shrink a batch, slower to grow it.
        known = self._seconds.get(job.id, _BATCH_SECONDS / 4)
        self._seconds[job.id] = max(seconds, known / 4, 1e-6)

    def batch_size(self, job: Job) -> int:
        if job.isolation != "reuse":
            return 1
        size = _BATCH_SECONDS / self._seconds.get(job.id, _BATCH_SECONDS)
        return max(1, min(int(size), _LARGEST_BATCH))

    def take(self, job: Job) -> Worker:
        for worker in [*reversed(self._idle)]:
            if worker.job.id == job.id:
                del self._idle[worker]
                is_same = worker.job is job or worker.job == job
                if is_same and worker.env_stamp == _env_stamp(job):
                    worker.job = job
                    return worker
                worker.withdraw()  # its code, its keys or its variables have changed
        return Worker(self._host, job, self._templates, self)

    def rest(self, worker: Worker) -> None:
        self._idle[worker] = None
        if worker.runs >= _RUNS_A_WORKER:
            worker.withdraw()
        elif len(self._idle) > 4 * self._host.definitions.config.workers:
            next(iter(self._idle)).withdraw()

    def forget(self, worker: Worker) -> None:
        self._idle.pop(worker, None)

    def tidy(self, find: Callable[[str], Job | None], idle_for: float = IDLE_FOR) -> None:
        for worker in list(self._idle):
            if (
                time.monotonic() - worker.idle_since >= idle_for
                or find(worker.job.id) != worker.job
            ):
                worker.withdraw()

    def remove_spent_sheets(self) -> None:
        while self.spent:
            with contextlib.suppress(FileNotFoundError):
                (self._host.journal.directory / self.spent.pop()).unlink()
