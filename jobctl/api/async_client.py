"""`AsyncClient`, apart so that `Client` does not import asyncio."""

from typing import TYPE_CHECKING

from jobctl.api.client import open_desk
from jobctl.calls.asynchronous import AsyncCaller

if TYPE_CHECKING:
    from jobctl.api.client import Given


class AsyncClient(AsyncCaller):
    """`Client` for asyncio: the same calls, awaited."""

    def __init__(
        self, jobs_dir: "Given" = None, state_dir: "Given" = None, database: str | None = None
    ) -> None:
        super().__init__(open_desk(jobs_dir, state_dir, database))
