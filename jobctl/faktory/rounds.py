"""Gathers what all connections ask for into rounds. Each round is one commit.

The ledger is used from a thread, so that a slow disk or a lock holds up no heartbeat.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from jobctl.api.brokering import Answers, Broker, Handout, Report, Want
from jobctl.api.pushing import Push
from jobctl.errors import JobctlError, StoreError
from jobctl.system.log import logger

FETCH_WAIT = 2.0
_SWEEP_EVERY = 1.0


@dataclass(slots=True, eq=False)
class _Fetch:
    want: Want
    is_gone: Callable[[], bool]
    until: float
    answer: asyncio.Future[Handout | None] = field(default_factory=asyncio.Future)


class Rounds:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._loop = broker, asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1)
        self._pushes: list[tuple[list[Push], asyncio.Future[list[str | None]]]] = []
        self._reports: list[tuple[Report, asyncio.Future[bool]]] = []
        self._fetches: list[_Fetch] = []
        self._stirred = asyncio.Event()
        self._bell, self._descriptor = broker.space.db.listen("work"), -1
        self._may_have_work = self._is_draining = False
        self._look_at, self._sweep_at = math.inf, 0.0
        self._problem: str | None = None
        self.heard: dict[str, float] = {}  # each worker's last sign of life
        self.on_silent: Callable[[str], object] = lambda _: None

    def push(self, pushes: list[Push]) -> asyncio.Future[list[str | None]]:
        """Gives the reason for each that was refused."""
        self._pushes.append((pushes, answer := self._loop.create_future()))
        self._stirred.set()
        return answer

    def report(self, report: Report) -> asyncio.Future[bool]:
        """Gives whether the job was reserved."""
        self._reports.append((report, answer := self._loop.create_future()))
        self._stirred.set()
        return answer

    def fetch(self, want: Want, is_gone: Callable[[], bool]) -> asyncio.Future[Handout | None]:
        self._fetches.append(_Fetch(want, is_gone, time.monotonic() + FETCH_WAIT))
        self._may_have_work = True
        self._stirred.set()
        return self._fetches[-1].answer

    def drain(self) -> None:
        """Hand out nothing more."""
        self._is_draining = True
        self._stirred.set()

    async def run(self) -> None:
        try:
            while True:
                self._stirred.clear()
                if self._pushes or self._reports or self._is_worth_a_look():
                    await self._round()
                self._dismiss_fetches()
                if time.monotonic() >= self._sweep_at:
                    await self._sweep()
                if not self._stirred.is_set():
                    await self._sleep()
        finally:
            if self._descriptor >= 0:
                self._loop.remove_reader(self._descriptor)
            self._thread.shutdown()
            self._bell.close()

    def _is_worth_a_look(self) -> bool:
        return bool(self._fetches) and (self._may_have_work or time.monotonic() >= self._look_at)

    async def _sleep(self) -> None:
        until = self._sweep_at
        if self._fetches:
            until = min(until, self._look_at, self._fetches[0].until)
        timer = self._loop.call_later(until - time.monotonic(), self._stirred.set)
        await self._stirred.wait()
        timer.cancel()

    def _dismiss_fetches(self) -> None:
        now = math.inf if self._is_draining else time.monotonic()
        for fetch in self._fetches:
            if fetch.until <= now and not fetch.answer.done():
                fetch.answer.set_result(None)
        self._fetches = [fetch for fetch in self._fetches if not fetch.answer.done()]

    async def _in_thread[T](self, action: Callable[..., T], *arguments: Any) -> T:
        """Raises StoreError for whatever goes wrong, so that one round cannot end the server."""
        try:
            result = await self._loop.run_in_executor(self._thread, action, *arguments)
        except Exception as error:
            if str(error) != self._problem:
                is_a_bug = not isinstance(error, JobctlError | OSError)
                logger.error("cannot serve: %s", error, exc_info=is_a_bug)
            self._problem = str(error)
            raise StoreError(self._problem) from None
        self._problem = None
        return result

    async def _round(self) -> None:
        pushes, reports, self._pushes, self._reports = self._pushes, self._reports, [], []
        fetches = [] if self._is_draining else [f for f in self._fetches if not f.is_gone()]
        self._may_have_work, self._look_at = False, math.inf
        try:
            answers: Answers = await self._in_thread(
                self._broker.exchange,
                [push for batch, _ in pushes for push in batch],
                [report for report, _ in reports],
                [fetch.want for fetch in fetches],
            )
        except StoreError as error:
            # Fetches just go on waiting: some workers exit on an error.
            waiting: list[tuple[object, asyncio.Future[Any]]] = [*pushes, *reports]
            for _, waiter in waiting:
                if not waiter.done():
                    waiter.set_exception(error)
            return
        self._look_at = time.monotonic() + max(0.001, answers.look_again_in)
        refusals = iter(answers.refusals)
        for batch, answer in pushes:
            _resolve(answer, [next(refusals) for _ in batch])
        for (_, receipt), was_held in zip(reports, answers.were_held, strict=True):
            _resolve(receipt, was_held)
        undelivered = []
        for fetch, handout in zip(fetches, answers.handouts, strict=True):
            if handout and (fetch.is_gone() or not _resolve(fetch.answer, handout)):
                undelivered.append(handout)
        if undelivered:
            with contextlib.suppress(StoreError):  # then their reservations run out
                await self._in_thread(self._broker.take_back, undelivered)

    async def _sweep(self) -> None:
        now = time.monotonic()
        silent_for = {worker: now - moment for worker, moment in self.heard.items()}
        for worker, seconds in silent_for.items():
            if seconds > self._broker.silence:
                del self.heard[worker]
                self.on_silent(worker)
        with contextlib.suppress(StoreError):
            await self._in_thread(self._broker.sweep, silent_for)
            if self._descriptor < 0:
                await self._in_thread(self._bell.drain)  # which connects again
                if (descriptor := self._bell.fileno()) >= 0:
                    self._descriptor = descriptor
                    self._loop.add_reader(descriptor, self._on_ring)
        self._sweep_at = time.monotonic() + _SWEEP_EVERY

    def _on_ring(self) -> None:
        self._bell.drain()
        if self._bell.fileno() < 0:
            self._loop.remove_reader(self._descriptor)
            self._descriptor = -1
        if self._fetches:
            self._may_have_work = True
            self._stirred.set()


def _resolve[T](future: asyncio.Future[T], value: T) -> bool:
    """False if its connection has stopped waiting."""
    if future.done():
        return False
    future.set_result(value)
    return True
