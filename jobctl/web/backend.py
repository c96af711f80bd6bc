"""What the routes share, and the dependencies that hand it to them."""

import threading
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request

from jobctl.api.freshness import Freshener
from jobctl.api.timeline import Timeline
from jobctl.api.triggering import WorkspaceDesk
from jobctl.api.workspace import Workspace
from jobctl.errors import StoreError
from jobctl.store import events
from jobctl.store.news import News
from jobctl.store.places import Places
from jobctl.web.pulse import Pulse

_FAILURE_STANDS_FOR = 1.0


class Backend:
    """Two connections, so that an action that waits for the write lock holds up no page."""

    def __init__(self, places: Places, is_stopping: Callable[[], bool]) -> None:
        self.reader, self.writer = Workspace(places), Workspace(places)
        self.reader.db.patience, self.writer.db.patience = 2.0, 20.0
        self.desk, self._news = WorkspaceDesk(self.writer), News(self.reader.db)
        self.pulse = Pulse(self._news)
        self.timeline, self.is_stopping = Timeline(self.reader), is_stopping
        self.freshener = Freshener(self.writer)
        self._checking, self._failure, self._check_after = threading.Lock(), "", 0.0

    def check_store(self) -> None:
        """Requests share a failure, or each in turn would wait seconds for a store that is down."""
        with self._checking:
            if time.monotonic() < self._check_after:
                raise StoreError(self._failure)
            try:
                events.newest(self.reader.db)
            except StoreError as error:
                self._failure = str(error)
                self._check_after = time.monotonic() + _FAILURE_STANDS_FOR
                raise

    def close(self) -> None:
        self._news.close()
        self.desk.close()
        self.reader.close()


def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    backend.check_store()
    backend.freshener.refresh()
    return backend


Shared = Annotated[Backend, Depends(_backend)]


async def _reader(backend: Shared) -> Workspace:
    return backend.reader


async def _writer(backend: Shared) -> Workspace:
    return backend.writer


Reader = Annotated[Workspace, Depends(_reader)]
Writer = Annotated[Workspace, Depends(_writer)]
