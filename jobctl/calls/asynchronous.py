"""The client for asyncio. Steps run in threads, and all waits share one of them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, Self, TypeVar, Unpack

from jobctl.calls import steps
from jobctl.calls.bar import reporting
from jobctl.calls.blocking import JobName
from jobctl.calls.desk import Desk
from jobctl.calls.handle import Handle
from jobctl.calls.steps import Arguments, Options, Timeout

T = TypeVar("T")


class _Waits:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._sleeps: dict[asyncio.AbstractEventLoop, asyncio.Future[int]] = {}
        self._mark = -1

    def _until_news(self, mark: int) -> int:
        self.desk.wait(mark, 0.25)
        self._mark = self.desk.mark()
        return self._mark

    def _sleep(self, mark: int) -> asyncio.Future[int]:
        """One for each event loop: a client may outlive a loop, or serve several."""
        loop = asyncio.get_running_loop()
        if (sleep := self._sleeps.get(loop)) is None or sleep.done():
            sleep = loop.run_in_executor(None, self._until_news, mark)
            self._sleeps = {k: v for k, v in self._sleeps.items() if k.is_running()} | {loop: sleep}
        return sleep

    async def follow(self, job: str, wait: Iterator[list[T]], timeout: Timeout) -> AsyncIterator[T]:
        deadline, waiting, mark = steps.Deadline(timeout, job), False, self._mark
        try:
            while (items := await asyncio.to_thread(next, wait, None)) is not None:
                for item in items:
                    yield item
                if items:
                    continue
                if not waiting:
                    await asyncio.to_thread(self.desk.set_waiting, job, True)
                    waiting = True
                remaining = deadline.remaining()
                if mark == self._mark:
                    await asyncio.wait([self._sleep(mark)], timeout=remaining)
                mark = self._mark
        finally:
            if waiting:
                self.desk.set_waiting(job, False)


class AsyncRun(Handle):
    def __init__(self, waits: _Waits, id: int, job: str, ended: steps.Status | None = None) -> None:
        super().__init__(waits.desk, id, job, ended)
        self._waits = waits

    async def result(self, timeout: Timeout = None) -> Any:
        if self._ended is None:
            wait = steps.endings(self._desk, [self.id])
            [self._ended] = [each async for each in self._waits.follow(self.job, wait, timeout)]
        return self._ended.value(self.job)

    def stream(self, timeout: Timeout = None) -> AsyncIterator[Any]:
        return self._waits.follow(self.job, steps.values(self._desk, self.id, self.job), timeout)

    async def cancel(self) -> bool:
        return await asyncio.to_thread(self._desk.cancel, [self.id]) > 0


class AsyncBatch:
    def __init__(self, waits: _Waits, ids: list[int], job: str) -> None:
        self._waits, self.ids, self.job = waits, ids, job

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[AsyncRun]:
        return (AsyncRun(self._waits, run, self.job) for run in self.ids)

    async def results(
        self, timeout: Timeout = None, *, progress: bool | steps.Progress = False
    ) -> list[Any]:
        with reporting(progress, self.job, len(self)) as report:
            wait = steps.in_order(self._waits.desk, self.ids, self.job, report)
            [values] = [each async for each in self._waits.follow(self.job, wait, timeout)]
        return values

    async def as_completed(self, timeout: Timeout = None) -> AsyncIterator[AsyncRun]:
        wait = steps.endings(self._waits.desk, self.ids)
        async for status in self._waits.follow(self.job, wait, timeout):
            yield AsyncRun(self._waits, status.id, self.job, status)

    async def cancel(self) -> int:
        return await asyncio.to_thread(self._waits.desk.cancel, self.ids)


def _pulled(source: AsyncIterator[T], loop: asyncio.AbstractEventLoop) -> Iterator[T]:
    """An asynchronous iterator, for the thread that feeds it to a job."""

    async def one_more() -> list[T]:
        async for value in source:
            return [value]
        return []

    while more := asyncio.run_coroutine_threadsafe(one_more(), loop).result():
        yield from more


class AsyncCaller:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._waits = desk, _Waits(desk)

    async def trigger(
        self, job: JobName, args: Arguments | None = None, **options: Unpack[Options]
    ) -> AsyncRun:
        if isinstance(args, dict):
            loop = asyncio.get_running_loop()
            args = {k: _pulled(v, loop) if hasattr(v, "__anext__") else v for k, v in args.items()}
        run = await asyncio.to_thread(steps.trigger, self._desk, job, args, options)
        return AsyncRun(self._waits, run, steps.name_of(job))

    async def run(
        self,
        job: JobName,
        args: Arguments | None = None,
        *,
        timeout: Timeout = None,
        **options: Unpack[Options],
    ) -> Any:
        timeout = steps.seconds(timeout)
        return await (await self.trigger(job, args, **options)).result(timeout)

    async def stream(
        self,
        job: JobName,
        args: Arguments | None = None,
        *,
        timeout: Timeout = None,
        **options: Unpack[Options],
    ) -> AsyncIterator[Any]:
        timeout = steps.seconds(timeout)
        async for value in (await self.trigger(job, args, **options)).stream(timeout):
            yield value

    async def batch(
        self, job: JobName, items: Iterable[Arguments], **options: Unpack[Options]
    ) -> AsyncBatch:
        ids = await asyncio.to_thread(steps.batch, self._desk, job, items, options)
        return AsyncBatch(self._waits, ids, steps.name_of(job))

    async def get(self, run_id: int) -> AsyncRun:
        return AsyncRun(self._waits, run_id, await asyncio.to_thread(self._desk.job_of, run_id))

    async def count(
        self, job: JobName | None = None, state: str | None = None, queue: str | None = None
    ) -> int:
        name = None if job is None else steps.name_of(job)
        return await asyncio.to_thread(self._desk.count, name, state, queue)

    async def close(self) -> None:
        self._desk.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
