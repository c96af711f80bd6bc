"""A job's line to its runner. Messages are lines of JSON."""

from __future__ import annotations

import _socket
import _thread
import json
import os

from jobctl import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "JOBCTL_RUNNER"  # "runner:token": where to call, and the mark of the run's processes
_encode = json.JSONEncoder(separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


def address(runner: str) -> str:
    return f"\0jobctl-{runner}"


def frame(message: object) -> bytes:
    return _encode(message).encode() + b"\n"


class Channel:
    def __init__(self, socket: _socket.socket) -> None:
        self.socket = socket
        self.news = 0  # counts the runner's commits
        self.has_spoken = False
        self._received = b""
        self._asked = 0
        self._torn = False
        self._sending, self._asking = _thread.RLock(), _thread.allocate_lock()

    def send(self, *message: object) -> None:
        data, self.has_spoken = frame(message), True
        with self._sending:
            # Cancelled may be raised in the middle; the runner drops the torn line.
            data, self._torn = b"\n" * self._torn + data, True
            self.socket.sendall(data, _socket.MSG_NOSIGNAL)
            self._torn = False

    def receive(self) -> Any:
        """None once the runner has hung up."""
        parts = [self._received]
        try:
            while b"\n" not in parts[-1]:
                parts.append(self.socket.recv(65536))
                if not parts[-1]:
                    return None
        except ConnectionError:
            return None
        finally:
            self._received = b"".join(parts)
        line, _, self._received = self._received.partition(b"\n")
        return _decode(line.decode())[0]

    def ask(self, method: str, *arguments: object) -> Any:
        with self._asking:
            self._asked += 1
            self.send("ask", self._asked, method, arguments)
            while (answer := self.receive()) is not None:
                number, self.news, failure, value = answer
                if number == self._asked:
                    if failure:
                        raise getattr(errors, failure)(value)
                    return value
        raise errors.JobctlError("this run has ended, or its runner is gone")


_current: list[Channel] = []


def adopt(channel: Channel | None) -> None:
    _current[:] = [channel] if channel else []


def current() -> Channel:
    """The line that a Python job was born with, or a new one for any other process of a run."""
    if not _current:
        runner, _, token = os.environ.get(VARIABLE, "").partition(":")
        if not token:
            raise errors.InvalidInput("this works only inside a running job")
        channel = Channel(_socket.socket(_socket.AF_UNIX))
        try:
            channel.socket.connect(address(runner))
            channel.send("hello", token)
            channel.ask("sync")
        except (OSError, errors.JobctlError):
            channel.socket.close()
            raise errors.InvalidInput("the run that started this process has ended") from None
        adopt(channel)
    return _current[0]


os.register_at_fork(after_in_child=_current.clear)
