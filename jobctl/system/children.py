"""Reaps child processes, orphans too, and tells whoever started them."""

import os
import signal
import subprocess
from collections.abc import Callable
from typing import Any, NamedTuple

from jobctl.system.loop import Loop


class Exit(NamedTuple):
    status: int  # as from wait(2)
    cpu: float
    memory: int | None

    @property
    def code(self) -> int:
        """Negative for a signal."""
        return os.waitstatus_to_exitcode(self.status)


class Children:
    def __init__(self, loop: Loop) -> None:
        self.expected: dict[int, Callable[[Exit], object]] = {}
        loop.on_signal(signal.SIGCHLD, self.reap)

    def start(self, argv: list[str], on_exit: Callable[[Exit], object], **options: Any) -> int:
        """Start a program in a session of its own, out of reach of the terminal's Ctrl-C."""
        process = subprocess.Popen(argv, start_new_session=True, **options)
        process.returncode = 0  # or Popen would reap it, and its status would be lost
        self.expected[process.pid] = on_exit
        return process.pid

    def reap(self) -> None:
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            self.report(pid, Exit(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10))

    def report(self, pid: int, end: Exit) -> None:
        if callback := self.expected.pop(pid, None):
            callback(end)


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent dies, and so learn their exit status."""
    import ctypes

    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
