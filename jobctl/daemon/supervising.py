"""Keeps one of jobctl's programs running.

Its stdin is a socket, on which it may send ["health", problem or null]. When the socket closes,
the daemon is gone, and the program should wind up.
"""

import socket
import time
from collections.abc import Callable
from typing import Any

from jobctl.store import programs
from jobctl.store.places import Places
from jobctl.system.children import Children, Exit
from jobctl.system.link import Link
from jobctl.system.log import logger
from jobctl.system.loop import Loop

_LONGEST_DELAY = 10.0


class Supervised:
    def __init__(
        self,
        loop: Loop,
        children: Children,
        places: Places,
        module: str,
        on_change: Callable[[], object],
    ) -> None:
        self._loop, self._children, self._places = loop, children, places
        self._module, self._on_change = module, on_change
        self._link: Link | None = None
        self._delay = self._started_at = self.heard_at = 0.0
        self.pid = 0
        self.is_wanted = self.has_answered = False
        self.problem: str | None = None

    def start(self) -> None:
        if not self.is_wanted:
            self.is_wanted = True
            self._launch()

    def retire(self) -> None:
        self.is_wanted = False
        if self._link:
            self._link.send(["retire"])

    def _launch(self) -> None:
        if self.pid or not self.is_wanted:
            return
        self._started_at = self.heard_at = time.monotonic()
        try:
            ours, theirs = socket.socketpair()
            self._link = Link(self._loop, ours, self._on_message)
            with theirs:
                self.pid = self._children.start(
                    programs.command(self._module, self._places),
                    self._on_exit,
                    stdin=theirs,
                    env=programs.environment(self._places),
                    cwd="/",
                )
        except OSError as error:
            self._try_again(f"cannot be started: {error.strerror}")

    def _on_message(self, _: Link, message: list[Any]) -> None:
        self.heard_at = time.monotonic()
        if not self.has_answered or message[1] != self.problem:
            self.has_answered, self.problem = True, message[1]
            self._on_change()

    def _on_exit(self, end: Exit) -> None:
        self.pid = 0
        self._try_again(f"ended with status {end.code}")

    def _try_again(self, what: str) -> None:
        if self._link:
            self._link.close()
        if self.is_wanted:
            is_repeated = time.monotonic() - self._started_at < 1
            self._delay = min(max(0.1, 2 * self._delay), _LONGEST_DELAY) if is_repeated else 0.0
            self.problem = f"the {self._module} process {what}"
            logger.error("%s; starting another", self.problem)
            self._loop.later(self._delay, self._launch)
        self._on_change()
