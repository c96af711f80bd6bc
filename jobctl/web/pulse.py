"""Wakes every open stream when the ledger has news, with one thread for them all."""

import asyncio
import contextlib

from jobctl.errors import StoreError
from jobctl.store.news import News

_REST = 0.05  # a busy ledger has news thousands of times a second


class Pulse:
    """Note `count`, look at the ledger, then `await after(count)`. It beats only if awaited."""

    def __init__(self, news: News) -> None:
        self._news, self._mark, self.count = news, -1, 0
        self._beating: asyncio.Task[None] | None = None

    def _wait_for_news(self) -> None:
        with contextlib.suppress(StoreError):  # the streams find that out themselves
            self._news.wait(self._mark, 1.0)
            self._mark = self._news.mark()

    async def _beat(self) -> None:
        await asyncio.sleep(_REST)
        await asyncio.to_thread(self._wait_for_news)
        self.count, self._beating = self.count + 1, None

    async def after(self, count: int) -> None:
        if count == self.count:
            self._beating = self._beating or asyncio.create_task(self._beat())
            await asyncio.shield(self._beating)
