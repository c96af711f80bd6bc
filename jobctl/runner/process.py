"""A job's process from start to end: its pipes, its time limit and its tree."""

import contextlib
import os
import resource
import select
import subprocess
import time
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from jobctl.errors import InvalidInput, JobctlError
from jobctl.jobside.channel import VARIABLE
from jobctl.model.job import Job
from jobctl.model.run import Claim
from jobctl.model.values import storable
from jobctl.runner.attempt import Attempt
from jobctl.runner.host import Host
from jobctl.runner.journal import Entry
from jobctl.store.claims import Grant
from jobctl.system.children import Exit
from jobctl.system.link import Link
from jobctl.system.log import logger
from jobctl.system.loop import Timer
from jobctl.system.trees import Tree, boot_ticks

CANNOT_START = (OSError, JobctlError, subprocess.SubprocessError, ValueError)
_READS_AT_THE_END = 20  # more than a pipe holds, however large the job has made it


def restrain(job: Job, pid: int) -> None:
    """Apply `nice` and `memory_limit` to a process that has not begun its work."""
    if job.nice is not None:
        os.setpriority(os.PRIO_PROCESS, pid, job.nice)
    if job.memory_limit is not None:
        resource.prlimit(pid, resource.RLIMIT_DATA, (job.memory_limit, job.memory_limit))


class JobProcess(ABC):
    def __init__(self, host: Host, job: Job) -> None:
        self.host, self.job = host, job
        self.token = os.urandom(12).hex()
        self.uid = os.geteuid()
        self.pid = self._born_by = 0
        self.claims: list[Claim] = []
        self.links: list[Link] = []
        self.entry: Entry | None = None
        self.on_demand = False
        self.awaited: list[str] = []  # job ids, and "" for streamed input
        self._pipes: dict[int, str] = {}
        self._timer: Timer | None = None
        self._tree: Tree
        self._stopping = self._tree_is_gone = self._has_exited = self._is_over = False
        self._exit: Exit | None = None
        host.processes[self.token] = self

    @abstractmethod
    def prepare(self) -> None:
        """Do all that can be done before the run is due."""

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def current(self) -> Attempt | None:
        """The attempt that output and messages belong to now."""

    @abstractmethod
    def stop(self, reason: str, runs: set[int] | None = None, grace: float | None = None) -> None:
        """End the process, if it is working on one of these runs."""

    @abstractmethod
    def _record(self, end: Exit | None) -> None:
        """The process is gone: settle every claim."""

    def assign(self, grant: Grant) -> None:
        self.claims, self.on_demand = grant.claims, not grant.lane.scheduled
        self.host.busy.add(self)
        self.set_awaited([])
        try:
            self.prepare()
        except CANNOT_START as error:
            self.fail_to_start(error)

    def start(self) -> None:
        if self.claims and not self._is_over:
            try:
                self._begin()
            except CANNOT_START as error:
                self.fail_to_start(error)

    def set_awaited(self, jobs: list[str]) -> None:
        """A process that waits for other runs leaves its place to them."""
        host, self.awaited = self.host, jobs
        if self in host.busy:
            (host.placed.add if self.on_demand and not jobs else host.placed.discard)(self)
            (host.parents.add if any(jobs) else host.parents.discard)(self)

    def _vacate(self) -> None:
        self.claims = []
        self.host.loop.cancel(self._timer)
        self.host.busy.discard(self)
        self.host.placed.discard(self)
        self.host.parents.discard(self)

    @property
    def variables(self) -> dict[str, str]:
        return {"JOBCTL_JOB": self.job.id, VARIABLE: f"{self.host.id}:{self.token}"}

    def _note(self, on_sheet: bool = False) -> bool:
        """Write to the journal that the claims are about to begin. Nothing starts unless it can."""
        attempts = [claim[:2] for claim in self.claims]
        self.entry = Entry(self.token, self.pid, self._born_by, attempts, on_sheet)
        try:
            self.host.journal.append(self.entry)
        except OSError as error:
            self.host.on_trouble(f"cannot write in {self.host.journal.directory}: {error.strerror}")
            return False
        return True

    def _attach(self, pid: int, stdout: int, stderr: int) -> None:
        self.pid, self._born_by = pid, boot_ticks()
        self._pipes = {stdout: "stdout", stderr: "stderr"}
        for pipe in self._pipes:
            os.set_blocking(pipe, False)
            self.host.loop.watch(pipe, partial(self._read, pipe))

    def _read(self, pipe: int) -> bool:
        attempt = self.current()  # before the read: a worker moves on once its pipes are empty
        try:
            data = os.read(pipe, 65536)
        except BlockingIOError:
            return False
        if not data:
            self._close(pipe)
        elif attempt:
            self.add_output(attempt, self._pipes[pipe], data)
        return bool(data)

    def add_output(self, attempt: Attempt, kind: str, data: bytes) -> None:
        attempt.output.add(kind, data, time.time())
        self.host.recorder.changed(attempt)
        if self.host.definitions.config.echo_output:
            fields = {"job": self.job.id, "run": attempt.claim.id, "stream": kind}
            for line in data.decode(errors="replace").splitlines():
                logger.info("%s | %s", self.job.id, line, extra={"fields": fields})

    def _close(self, pipe: int) -> None:
        self.host.loop.forget(pipe)
        os.close(pipe)
        del self._pipes[pipe]

    def drain(self) -> None:
        for pipe in list(self._pipes):
            for _ in range(_READS_AT_THE_END):
                if not self._read(pipe):
                    break

    def on_message(self, link: Link, message: list[Any]) -> None:
        self.host.on_message(self, link, message)

    def _limit_time(self, attempt: Attempt) -> None:
        if self.job.timeout is not None:
            spent = min(max(0.0, time.time() - (attempt.started_at or 0)), 1.0)
            self._timer = self.host.loop.later(
                self.job.timeout - spent, lambda: self.stop("timeout")
            )

    def _terminate(self, grace: float | None) -> None:
        kill_at = time.monotonic() + min(self.job.kill_grace, grace or self.job.kill_grace)
        if self._stopping:
            self._tree.kill_at = min(self._tree.kill_at, kill_at)
            return
        self._stopping = True
        mark = self.variables[VARIABLE]
        self._tree = Tree(self.pid, self._born_by, mark, False, kill_at, self._on_tree_gone)
        self.host.terminator.end(self._tree)

    def _on_tree_gone(self) -> None:
        self._tree_is_gone = True
        if self._has_exited:
            self._finish()

    def on_exit(self, end: Exit | None) -> None:
        self._has_exited, self._exit = True, end
        if self._tree_is_gone or not self._stopping:
            self._finish()

    def _finish(self) -> None:
        if not self._is_over:
            self.drain()
            for link in list(self.links):
                for _ in range(_READS_AT_THE_END):
                    if not link.read():
                        break
            self._record(self._exit)
            self._dispose()

    def fail_to_start(self, error: Exception) -> None:
        if self.claims:
            attempt = Attempt(self.job, self.claims[0], time.time())
            text, code = _explain(error, self.job)
            self.add_output(attempt, "stderr", f"jobctl: {text}\n".encode())
            self.host.recorder.ended(attempt, attempt.failure("spawn", text, code))
            self.host.recorder.release(self.claims[1:])
        self._dispose()

    def withdraw(self) -> None:
        """Give back runs that have not begun, and let the process go."""
        self.host.recorder.release(self.claims)
        self._dispose()

    def _dispose(self) -> None:
        self._is_over = True
        self._vacate()
        self.host.processes.pop(self.token, None)
        for link in self.links:
            link.close()
        for pipe in list(self._pipes):
            if self.entry and self._has_exited:
                self._keep_open(pipe)
            self._close(pipe)

    def _keep_open(self, pipe: int) -> None:
        """What the job left in the background still has this pipe, and must outlive the runner."""
        poll = select.poll()
        poll.register(pipe, select.POLLHUP)
        if not poll.poll(0):
            os.set_blocking(pipe, True)
            with contextlib.suppress(OSError):
                self.host.children.start(
                    ["cat"],
                    lambda _: None,
                    stdin=pipe,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={},
                    cwd="/",
                )


def _explain(error: Exception, job: Job) -> tuple[str, int]:
    """The message, and the exit code that a shell would give."""
    if isinstance(error, OSError):
        missing = isinstance(error, FileNotFoundError)
        name = error.filename and os.fsdecode(error.filename)
        if missing and name and "/" not in name:
            return f"{name}: command not found", 127
        text = f"{name}: {error.strerror}" if name else f"cannot start: {error.strerror}"
        return storable(text), 127 if missing else 126
    if isinstance(error, subprocess.SubprocessError):
        return f"cannot set nice = {job.nice}, or the memory limit, or the user", 126
    return storable(str(error)), 127 if isinstance(error, InvalidInput) else 126


class SingleRun(JobProcess, ABC):
    """A process that exists for one attempt."""

    _attempt: Attempt | None = None

    def current(self) -> Attempt | None:
        return self._attempt

    def _started(self, at: float) -> None:
        self._attempt = Attempt(self.job, self.claims[0], at)
        self._limit_time(self._attempt)

    def stop(self, reason: str, runs: set[int] | None = None, grace: float | None = None) -> None:
        if self._is_over or (runs is not None and self.claims[0].id not in runs):
            return
        if self._attempt is None:
            self.withdraw()
        else:
            self._attempt.stopped_for = self._attempt.stopped_for or reason
            self._terminate(grace)

    def _record(self, end: Exit | None) -> None:
        if self._attempt:
            self.host.recorder.ended(self._attempt, self._attempt.outcome_of(end))
        else:
            self.host.recorder.release(self.claims)
