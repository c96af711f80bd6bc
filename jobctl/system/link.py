"""A socket that carries lines of JSON, and never blocks the loop."""

import json
import select
import socket
from collections.abc import Callable
from typing import Any

from jobctl import limits
from jobctl.jobside.channel import frame
from jobctl.system.loop import Loop

_LONGEST_LINE = 256 * limits.MIB  # a job's whole batch is one message


class Link:
    def __init__(
        self,
        loop: Loop,
        connection: socket.socket,
        on_message: Callable[[Link, list[Any]], object],
        on_close: Callable[[], object] | None = None,
    ) -> None:
        self._loop, self.socket = loop, connection
        self.on_message, self._on_close = on_message, on_close
        self._received: list[bytes] = []
        self._unsent = bytearray()
        self._reading = True
        self._watching = 0
        self.closed = False
        self._watch()

    def _watch(self) -> None:
        wanted = select.EPOLLIN * self._reading | select.EPOLLOUT * bool(self._unsent)
        if wanted != self._watching and not self.closed:
            self._watching = wanted
            if wanted:
                self._loop.watch(self.socket.fileno(), self._ready, wanted)
            else:
                self._loop.forget(self.socket.fileno())

    def set_reading(self, reading: bool) -> None:
        """While it is off, the other side waits in its writes."""
        self._reading = reading
        self._watch()

    def send(self, message: object) -> None:
        if not self.closed:
            self._unsent += frame(message)
            self._flush()

    def _flush(self) -> None:
        try:
            del self._unsent[: self.socket.send(self._unsent, socket.MSG_DONTWAIT)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # what it sent before it went can still be read
        self._watch()

    def _ready(self) -> None:
        if self._unsent:
            self._flush()
        if self._reading:
            self.read()

    def read(self) -> bool:
        """Handle what has come. False if nothing had."""
        if self.closed:
            return False
        try:
            data = self.socket.recv(65536, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        self._received.append(data)
        if not data or len(self._received) * len(data) > _LONGEST_LINE:
            self.close()
            if self._on_close:
                self._on_close()
            return False
        if b"\n" in data:
            *lines, rest = b"".join(self._received).split(b"\n")
            self._received = [rest]
            for line in lines:
                try:
                    message = json.loads(line.decode())
                except ValueError, RecursionError:
                    continue
                self.on_message(self, message)
        return True

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._loop.forget(self.socket.fileno())
            self.socket.close()
