"""Server-sent events. A client that reconnects with Last-Event-ID misses and repeats nothing."""

import contextlib
import json
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from jobctl.api import following, runs
from jobctl.api.following import Notice
from jobctl.errors import JobctlError
from jobctl.store import history
from jobctl.web.backend import Backend, Reader, Shared
from jobctl.web.inputs import LARGEST_ID, RunId

router = APIRouter(tags=["events"])


async def _cursor(
    after: Annotated[int | None, Query(ge=0, le=LARGEST_ID, description="An event id.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_ID)] = None,
) -> int | None:
    return after if last_event_id is None else last_event_id


# These are dependencies, because it is too late for a 404 once a stream has begun.
def _known_run(space: Reader, id: RunId) -> int:
    return history.get(space.db, id).id


def _known_job(space: Reader, job: Annotated[str | None, Query(max_length=255)] = None) -> object:
    if job is not None:
        runs.check_known(space, job)
    return job


Cursor = Annotated[int | None, Depends(_cursor)]


async def _send(
    request: Request, backend: Backend, stream: Iterator[list[Notice]]
) -> AsyncIterator[ServerSentEvent]:
    def step() -> list[Notice] | None:
        backend.check_store()
        return next(stream, None)

    notices: list[Notice] | None = None
    with contextlib.suppress(JobctlError):  # the client reconnects, and is then told why
        while request.state.visitor.is_still_in() and not backend.is_stopping():
            if not notices:  # one step of a stream may pass on what an earlier one read
                seen = backend.pulse.count
            if (notices := await run_in_threadpool(step)) is None:
                return
            for kind, data, cursor in notices:
                event_id = None if cursor is None else str(cursor)
                yield ServerSentEvent(raw_data=json.dumps(data), event=kind, id=event_id)
            if not notices:
                await backend.pulse.after(seen)


@router.get("/runs/{id}/events", response_class=EventSourceResponse)
async def follow_run(
    request: Request,
    backend: Shared,
    run: Annotated[int, Depends(_known_run)],
    cursor: Cursor,
    tail: Annotated[int | None, Query(ge=0, le=1_000_000, description="Earlier lines.")] = None,
) -> AsyncIterable[ServerSentEvent]:
    """The events `output`, `value`, `attempt` and `state`, and at last `end`."""
    async for event in _send(
        request, backend, following.one_run(backend.reader, run, cursor, tail)
    ):
        yield event


@router.get("/events", response_class=EventSourceResponse)
async def follow_all(
    request: Request,
    backend: Shared,
    job: Annotated[str | None, Depends(_known_job)],
    cursor: Cursor,
) -> AsyncIterable[ServerSentEvent]:
    """`start`, then the `output` of one job's runs or of all. It never ends."""
    async for event in _send(request, backend, following.all_runs(backend.reader, job, cursor)):
        yield event
