"""Keeps a runner going for as long as no daemon does."""

import contextlib
import socket
import subprocess

from jobctl.api.workspace import Workspace
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.store.places import Places


def start_runner(places: Places, *arguments: str) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """It claims runs until the socket is closed."""
    lifeline, theirs = socket.socketpair()
    with theirs:
        runner = subprocess.Popen(
            programs.command("runner", places, *arguments),
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=programs.environment(places),
            cwd="/",
            start_new_session=True,
        )
    return runner, lifeline


class StandIn:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._runner: subprocess.Popen[bytes] | None = None
        self._lifeline: socket.socket | None = None

    def tend(self, is_needed: bool) -> None:
        """Call it often. It starts a runner when one is needed, and gives way to a daemon."""
        if self._runner and (status := self._runner.poll()) is not None:
            self._runner = None
            self.close()
            if status > 0:
                raise JobctlError(f"the runner ended with status {status}")
        if not self._space.has_catalog or self._space.daemon():
            self.close()
        elif self._lifeline:
            with contextlib.suppress(OSError):
                self._lifeline.recv(65536, socket.MSG_DONTWAIT)  # its word on its health
        elif is_needed:
            self._runner, self._lifeline = start_runner(self._space.places)

    def close(self) -> None:
        """The runner sees what it has begun to its end."""
        if self._lifeline:
            self._lifeline.close()
            self._lifeline = None
