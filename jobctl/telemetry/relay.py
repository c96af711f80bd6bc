"""Moves ended attempts from the outbox to the collector, and bounds what waits for it."""

import threading
import time
from collections.abc import Callable
from typing import Any

from jobctl.errors import StoreError
from jobctl.store import outbox, overflow
from jobctl.store.database import Database
from jobctl.system.log import logger

type Send = Callable[[list[dict[str, Any]]], bool]

MOST_WAITING = 10_000
_BATCH = 512
_INTERVAL = 1.0  # spans go in batches, so there is no use in waking for each
_RETRY_AFTER = 5.0


class Relay:
    """With no `send` it only keeps the outbox small."""

    def __init__(self, db: Database, node: str, send: Send | None) -> None:
        self._db, self._node, self._send = db, node, send
        self._is_failing = self._has_dropped = False
        self._retry_at = 0.0

    def _deliver(self, send: Send) -> bool:
        """True if more is waiting."""
        messages = outbox.take(self._db, "trace", _BATCH, _RETRY_AFTER, [self._node])
        if not messages:
            return False
        if send([message.data for message in messages]):
            outbox.done(self._db, [message.id for message in messages])
            if self._is_failing:
                logger.info("the collector takes spans again")
            self._is_failing = self._has_dropped = False
            return len(messages) == _BATCH
        if not self._is_failing:
            logger.warning("the collector takes no spans; keeping the last %d", MOST_WAITING)
        self._is_failing, self._retry_at = True, time.monotonic() + _RETRY_AFTER
        return False

    def _turn(self) -> None:
        if not overflow.is_waiting(self._db, "trace"):  # asking takes no write lock
            return
        if self._send and time.monotonic() >= self._retry_at:
            until = time.monotonic() + _RETRY_AFTER
            while self._deliver(self._send) and time.monotonic() < until:
                pass
        # A collector that works gets time to catch up with a burst.
        keep = MOST_WAITING * (1 if self._is_failing or not self._send else 20)
        if overflow.drop_oldest(self._db, "trace", self._node, keep) and not self._has_dropped:
            self._has_dropped = True
            logger.warning("more than %d spans are waiting; dropping the oldest", keep)

    def run(self, stop: threading.Event) -> None:
        is_last = False
        while not is_last:
            is_last = stop.wait(_INTERVAL)
            try:
                self._turn()
            except StoreError as error:  # the daemon reports it
                logger.debug("cannot read the spans: %s", error)
