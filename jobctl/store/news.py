"""Lets any number of threads sleep until something happens to some run."""

import os
import select
import threading
import weakref

from jobctl.store.database import Database, Listener


class News:
    """Take a `mark`, look at the ledger, then `wait(mark)`: no change in between is missed."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._start_over()
        _EVERY.add(self)

    def _start_over(self) -> None:
        self._listener: Listener | None = None
        self._changed = threading.Condition()
        self._count = 0
        self._someone_listens = False

    def mark(self) -> int:
        with self._changed:
            if self._listener is None:
                self._listener = self._db.listen("news")
                self.close = weakref.finalize(self, self._listener.close)  # type: ignore[method-assign]
            elif not self._someone_listens:
                self._listener.drain()
                self._count += 1
            return self._count

    def wait(self, mark: int, timeout: float) -> None:
        """May return early, and always does within a second."""
        timeout = max(0.0, min(timeout, 1.0))
        with self._changed:
            if self._count != mark or self._listener is None:
                return
            if self._someone_listens:
                self._changed.wait(timeout)
                return
            self._someone_listens = True
        try:
            poll = select.poll()
            if (descriptor := self._listener.fileno()) >= 0:
                poll.register(descriptor, select.POLLIN)
            poll.poll(timeout * 1000)
        finally:
            with self._changed:
                self._someone_listens = False
                self._count += 1
                self._changed.notify_all()

    def close(self) -> object:
        """Stop listening."""
        return None


_EVERY: weakref.WeakSet[News] = weakref.WeakSet()


def _after_fork() -> None:
    """The child has none of the threads that were waiting, and must not drain the parent's bell."""
    for news in _EVERY:
        news.close()
        news._start_over()


os.register_at_fork(after_in_child=_after_fork)
