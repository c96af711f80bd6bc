"""A long-lived worker: runs batches of one job until its runner hangs up."""

import _socket
import fcntl
import mmap
import os
import signal
import struct
import sys
import termios
import time
from typing import Any

from jobctl.errors import Cancelled
from jobctl.jobside.channel import Channel
from jobctl.jobside.invoke import Invoker, report
from jobctl.jobside.sheet import HEADER, LINE, SIZE

_NOTHING = bytes(4)


class Worker:
    def __init__(self, channel: Channel, order: dict[str, Any]) -> None:
        self._channel, self._order = channel, order
        self._invoker: Invoker | None = None
        self._variables: dict[str, str] = {}
        self._pipes = os.dup(1), os.dup(2)
        self._terminated = False
        self._pid = os.getpid()
        signal.signal(signal.SIGTERM, self._terminate)
        channel.send("ready")
        _, passed, _, _ = channel.socket.recvmsg(1, 64, _socket.MSG_CMSG_CLOEXEC)
        if not passed:
            sys.exit()
        self._sheet = mmap.mmap(struct.unpack("i", passed[0][2])[0], SIZE)

    def _terminate(self, *_: object) -> None:
        self._terminated = True  # in case the job swallows the exception
        raise Cancelled

    def serve(self) -> None:
        while not self._terminated and (batch := self._channel.receive()) is not None:
            self._run_batch(*batch)
            self._channel.send("idle")

    def _run_batch(self, deadline: float, runs: list[Any]) -> None:
        sheet, mark, end, clock = self._sheet, HEADER.pack_into, HEADER.size, time.time
        (out, err), channel = self._pipes, self._channel
        begun, started = 0, 0.0
        for run, attempt, arguments, scheduled_at, variables in runs:
            started = clock()
            # Mark first and look at the clock second: past the deadline, the runner gives
            # every unmarked run to another worker.
            mark(sheet, 0, begun + 1, started, end)
            if self._terminated or (begun and time.monotonic() > deadline):
                break
            failure = result = None
            channel.has_spoken = False
            try:
                self._export(run, attempt, scheduled_at, variables)
                self._invoker = self._invoker or Invoker(self._order)
                result = self._invoker.call(run, attempt, arguments, scheduled_at)
            except Cancelled:
                raise
            except BaseException as error:
                if os.getpid() != self._pid:  # a process that the job forked
                    raise
                result, failure = "null", _describe(error)
            ended, has_spoken = clock(), channel.has_spoken
            if (
                fcntl.ioctl(out, termios.FIONREAD, _NOTHING) != _NOTHING
                or fcntl.ioctl(err, termios.FIONREAD, _NOTHING) != _NOTHING
            ):
                channel.ask("sync")  # the runner gives output to the marked run
            line = (LINE % (begun, started, ended, result)).encode()
            # A result on the sheet would overtake the values and progress that the run has sent.
            if failure or has_spoken or end + len(line) > SIZE:
                channel.ask("ended", begun, started, ended, result, failure)
            else:
                sheet[end : end + len(line)] = line
                end += len(line)
            begun += 1
        mark(sheet, 0, begun, started, end)

    def _export(self, run: int, attempt: int, scheduled_at: str, variables: Any) -> None:
        os.environ["JOBCTL_RUN"] = str(run)
        if variables is not None:  # None: as for the run before
            variables |= {"JOBCTL_ATTEMPT": str(attempt), "JOBCTL_SCHEDULED_AT": scheduled_at}
            for name in self._variables.keys() - variables.keys():
                os.environ.pop(name, None)
            for name, value in variables.items() - self._variables.items():
                os.environ[name] = value
            self._variables = variables


def _describe(error: BaseException) -> tuple[str, int, str, str | None] | None:
    """(reason, exit code, error, traceback), or None for `sys.exit(0)`."""
    if not isinstance(error, SystemExit):
        return "exception", 1, *report(error)
    if error.code is None or error.code == 0:
        return None
    if isinstance(error.code, int):
        return "exit", error.code & 0xFF, f"exit code {error.code & 0xFF}", None
    print(error.code, file=sys.stderr)
    return "exit", 1, "exit code 1", None
