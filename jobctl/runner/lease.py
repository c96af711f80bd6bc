"""A runner's sign of life in a shared database. On one machine a file lock does this instead."""

import time

RENEW_EVERY = 2.0
LEASE = 22.0  # other nodes take a runner for dead after this much silence
GIVE_UP_LOCKS = 10.0  # it ends its own lock holders well before that,
LAST_GRACE = 3.0  # and kills them after this


def _elapsed() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # counts through a suspend, as the others do


class Lease:
    def __init__(self) -> None:
        self._renewed = self._in_touch_since = _elapsed()
        self._is_new = True

    @property
    def is_due(self) -> bool:
        return self._is_new or _elapsed() - self._renewed >= RENEW_EVERY

    @property
    def is_in_danger(self) -> bool:
        return _elapsed() - self._renewed >= GIVE_UP_LOCKS

    @property
    def has_watched_long_enough(self) -> bool:
        """After an outage, the other nodes get a whole lease to come back too."""
        return not self.is_in_danger and _elapsed() - self._in_touch_since >= LEASE

    def begin_renewal(self) -> float:
        return _elapsed()

    def renewed(self, began: float) -> None:
        if began - self._renewed > 2.5 * RENEW_EVERY:
            self._in_touch_since = began
        self._renewed, self._is_new = began, False
