"""The other end of `daemon.supervising`, for a program that has a loop of its own."""

import contextlib
import os
import signal
import socket
import threading
import time

from jobctl.jobside.channel import frame
from jobctl.system.log import logger

_GRACE = 3.0


class Companion:
    """Sets `retired` when the daemon is done with this process, and ends it if it lingers."""

    def __init__(self) -> None:
        self.retired = threading.Event()
        self._socket = socket.socket(fileno=os.dup(0))
        self._problem: str | None = ""
        for number in signal.SIGHUP, signal.SIGUSR2:  # meant for the daemon, and sent by name
            signal.signal(number, lambda *_: None)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.recv(1)  # its only message is "retire"
        self.retired.set()
        time.sleep(_GRACE)
        os._exit(0)

    def report(self, problem: str | None) -> None:
        """For the log and for `jobctl status`."""
        if problem != self._problem:
            self._problem = problem
            if problem:
                logger.error("%s", problem)
            with contextlib.suppress(OSError):
                self._socket.sendall(frame(["health", problem]))
