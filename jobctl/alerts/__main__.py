"""The alerts process. Its stdin is a socket to the daemon, and it winds up when that closes."""

import contextlib
import math
import os
import signal
import socket
import sys
import time

from jobctl.alerts.deciding import decide
from jobctl.alerts.delivering import Courier
from jobctl.alerts.office import Office
from jobctl.alerts.watching import Watcher
from jobctl.errors import JobctlError, StoreBusy, StoreError
from jobctl.store import programs
from jobctl.store.bell_watch import BellWatch
from jobctl.store.places import Places
from jobctl.system.link import Link
from jobctl.system.log import logger, start_logging
from jobctl.system.loop import Loop

_BEAT = 5.0
_REST = 0.05  # between rounds, so that a busy runner's events are taken in batches
_LINGER = 5.0  # a stop interrupts jobs, and their alerts should still go out


class Program:
    def __init__(self, places: Places) -> None:
        loop = self._loop = Loop()
        office = self._office = Office(places)
        self._watcher, self._courier = Watcher(office), Courier(office, loop, self._stir)
        self._bells = [BellWatch(loop, office.db, t, self._stir) for t in ("outbox", "daemon")]
        self._round_at = self._rested_at = 0.0
        self._leave_at = math.inf
        self._logging = "", ""
        self._problem: str | None = ""  # so that the first word is always said
        for number in signal.SIGHUP, signal.SIGUSR2:  # meant for the daemon, and sent by name
            loop.on_signal(number, lambda: None)
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
            loop.on_signal(number, self._retire)
        lifeline = socket.socket(fileno=os.dup(0))
        self._daemon = Link(loop, lifeline, lambda *_: self._retire(), self._retire)

    def _stir(self) -> None:
        self._round_at = self._rested_at

    def _retire(self) -> None:
        self._leave_at = min(self._leave_at, time.monotonic() + _LINGER)
        self._stir()

    def run(self) -> None:
        while time.monotonic() < self._leave_at:
            if time.monotonic() >= self._round_at:
                self._round()
                is_idle = not self._courier.flights and self._round_at > self._rested_at
                if is_idle and self._leave_at < math.inf:
                    break
            self._loop.turn(min(self._round_at, self._leave_at) - time.monotonic())
        self._courier.recall()
        with contextlib.suppress(StoreError):  # then their leases run out
            while self._courier.flights and time.monotonic() < self._leave_at + 1:
                self._loop.turn(0.05)
                self._courier.record()
        for bell in self._bells:
            bell.close()

    def _round(self) -> None:
        self._round_at = math.inf
        try:
            wait = self._work()
            problem = self._watcher.problem or self._courier.problem
        except (StoreError, OSError) as error:
            wait = 1.0
            problem = self._problem if isinstance(error, StoreBusy) else f"alerts wait: {error}"
        self._rested_at = time.monotonic() + _REST
        wait = 0.0 if self._round_at < math.inf else wait
        self._round_at = self._rested_at + max(0.0, wait - _REST)
        if problem != self._problem:
            self._problem = problem
            self._daemon.send(["health", problem or None])
            if problem:
                logger.error("%s", problem)

    def _work(self) -> float:
        """Returns how long nothing is due."""
        office = self._office
        config = office.definitions.config
        if (wanted := (config.log_level, config.log_format)) != self._logging:
            start_logging(*wanted)
            self._logging = wanted
        for bell in self._bells:
            bell.renew()
        office.refresh()
        self._courier.record()
        give_way_at = time.monotonic() + 4 * _REST
        for _ in decide(office):
            if time.monotonic() > give_way_at:
                self._stir()
                break
        due = min(self._watcher.look(), self._courier.dispatch())
        return min(_BEAT, due - office.db.now())


try:
    Program(programs.given()[0]).run()
except JobctlError as failure:
    sys.exit(f"jobctl alerts: {failure}")
