"""Prunes the history from time to time, in steps between which the loop gets on with its work."""

import time
from collections.abc import Iterator

from jobctl.errors import StoreError
from jobctl.store import retention
from jobctl.store.database import Database
from jobctl.store.definitions import Definitions
from jobctl.store.local import LocalState
from jobctl.system.log import logger
from jobctl.system.loop import Loop

_SHORTEST_REST, _LONGEST_REST = 30.0, 1800.0
_SPELL = 0.005


class Pruner:
    def __init__(self, loop: Loop, local: LocalState, db: Database) -> None:
        self._loop, self._local, self._db = loop, local, db
        self._steps: Iterator[None] | None = None
        self._spent = self._rested_at = self._size_checked_at = 0.0

    def start(self) -> None:
        if self._steps is None:
            definitions, self._spent = Definitions(self._local), 0.0
            self._steps = retention.prune(
                self._db, definitions.config, definitions.get, self._db.now()
            )
            self._loop.later(0, self._step)

    def start_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._size_checked_at + _SHORTEST_REST:
            self._size_checked_at = now
            if now >= self._rested_at or self._db.size() > self._local.config.keep_size:
                self.start()

    def _step(self) -> None:
        began = time.monotonic()
        try:
            for _ in self._steps or ():
                if (took := time.monotonic() - began) > _SPELL:
                    self._spent += took
                    self._loop.later(took, self._step)  # others get the write lock half the time
                    return
        except StoreError as error:
            logger.debug("pruning stopped: %s", error)
        self._steps = None
        rest = min(4000 * (self._spent + time.monotonic() - began), _LONGEST_REST)
        self._rested_at = time.monotonic() + rest
