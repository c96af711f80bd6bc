"""A small event loop. asyncio would double the size of the daemon and of the runner."""

import contextlib
import heapq
import itertools
import os
import select
import signal
import time
from collections.abc import Callable
from typing import Any

type Callback = Callable[[], object]
type Timer = list[Any]  # deadline, tie-breaker, callback


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._watched: dict[int, Callback] = {}
        self._timers: list[Timer] = []
        self._cancelled = 0
        self._order = itertools.count()
        self._on_signal: dict[int, Callback] = {}
        self._signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        self.watch(self._signals, self._deliver_signals)

    def watch(self, descriptor: int, callback: Callback, events: int = select.EPOLLIN) -> None:
        known = descriptor in self._watched
        (self._epoll.modify if known else self._epoll.register)(descriptor, events)
        self._watched[descriptor] = callback

    def forget(self, descriptor: int) -> None:
        if self._watched.pop(descriptor, None):
            with contextlib.suppress(OSError):  # it may be closed already
                self._epoll.unregister(descriptor)

    def on_signal(self, number: int, callback: Callback) -> None:
        self._on_signal[number] = callback
        signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])

    def _deliver_signals(self) -> None:
        for number in dict.fromkeys(os.read(self._signals, 65536)):
            if number in self._on_signal:
                self._on_signal[number]()

    def later(self, seconds: float, callback: Callback) -> Timer:
        """Timers follow the monotonic clock, so a change of the time of day leaves them alone."""
        timer = [time.monotonic() + seconds, next(self._order), callback]
        heapq.heappush(self._timers, timer)
        return timer

    def cancel(self, timer: Timer | None) -> None:
        if timer and timer[2]:
            timer[2] = None
            self._cancelled += 1
            if self._cancelled > 64 + len(self._timers) // 2:
                self._timers[:] = [kept for kept in self._timers if kept[2]]
                heapq.heapify(self._timers)
                self._cancelled = 0

    def turn(self, longest: float) -> None:
        """Wait for something to happen, for at most this long, and handle it."""
        timers = self._timers
        while timers and not timers[0][2]:
            heapq.heappop(timers)
        wait = max(0.0, min(longest, timers[0][0] - time.monotonic()) if timers else longest)
        if 0 < wait < 0.002:  # epoll counts in whole milliseconds
            select.select([self._epoll], [], [], wait)
        ready = self._epoll.poll(wait - 0.001 if wait >= 0.002 else 0)
        # Look callbacks up first: one of them may close a descriptor whose number is then reused.
        watched = self._watched
        for descriptor, callback in [(each, watched.get(each)) for each, _ in ready]:
            if callback and watched.get(descriptor) == callback:
                callback()
        now = time.monotonic()
        while timers and timers[0][0] <= now:
            timer = heapq.heappop(timers)
            callback, timer[2] = timer[2], None
            if callback:
                callback()
