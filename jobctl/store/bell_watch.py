"""Calls back from an event loop when a topic is rung."""

from collections.abc import Callable

from jobctl.store.database import Database, Listener, Topic
from jobctl.system.loop import Loop


class BellWatch:
    def __init__(self, loop: Loop, db: Database, topic: Topic, on_ring: Callable[[], object]):
        self._loop, self._db, self._topic, self._on_ring = loop, db, topic, on_ring
        self._listener: Listener | None = None
        self._descriptor = -1

    def renew(self) -> None:
        """Start listening, or start again after a lost connection. Call it from time to time."""
        if self._descriptor < 0:
            self._listener = self._listener or self._db.listen(self._topic)
            self._listener.drain()
            if (descriptor := self._listener.fileno()) >= 0:
                self._descriptor = descriptor
                self._loop.watch(descriptor, self._deliver)

    def _deliver(self) -> None:
        assert self._listener
        self._listener.drain()
        if self._listener.fileno() < 0:
            self._loop.forget(self._descriptor)
            self._descriptor = -1
        self._on_ring()

    def close(self) -> None:
        if self._listener:
            self._loop.forget(self._descriptor)
            self._listener.close()
