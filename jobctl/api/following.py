"""Runs as streams of notices that can be resumed.

A stream is a generator of lists: what is new, or an empty list when it is time to sleep.
"""

import codecs
import json
from collections.abc import Iterator
from itertools import batched
from typing import Any, NamedTuple

from jobctl.api.browsing import brief
from jobctl.api.logs import DROPPED, Continuity, RunReader
from jobctl.api.workspace import Workspace
from jobctl.model.run import Event
from jobctl.store import events, history

_BATCH = 100


class Notice(NamedTuple):
    kind: str
    data: dict[str, Any]
    cursor: int | None = None  # resuming from here continues after this notice


class _Reading:
    """Turns events into notices. A character may be split between two events."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._halves: dict[tuple[int, int, str], bytes] = {}

    def notice(self, event: Event) -> Notice:
        data = {"run": event.run, "attempt": event.attempt, "at": self._space.iso(event.at)}
        if event.kind == "value":
            return Notice("value", data | {"value": json.loads(event.data)}, event.id)
        if event.kind == "attempt":
            outcome = json.loads(event.data)
            data |= {key: outcome[key] for key in ("reason", "exit_code", "error")}
            return Notice("attempt", data, event.id)
        key = event.run, event.attempt, event.kind
        raw = self._halves.pop(key, b"") + event.data
        text, used = codecs.utf_8_decode(raw, "replace", False)
        if used < len(raw):
            self._halves[key] = raw[used:]
        # The marker shares its id with the output after it, which a resumed stream must not miss.
        cursor = None if event.kind == DROPPED else event.id
        return Notice("output", data | {"stream": event.kind, "text": text}, cursor)


def one_run(
    space: Workspace, run_id: int, cursor: int | None, tail: int | None
) -> Iterator[list[Notice]]:
    """Until the run has ended. Without a cursor, `tail` limits the lines of earlier output."""
    reader = RunReader(space.db, run_id, [*events.OUTPUT, "value", "attempt"], cursor or 0)
    if tail is not None and cursor is None:
        reader.keep_last(tail)
    reading, known = _Reading(space), None
    while True:
        run = history.get(space.db, run_id)
        for some in batched(reader.more(), _BATCH, strict=False):
            yield [*map(reading.notice, some)]
        if known != (known := brief(space, run)):
            yield [Notice("end" if run.ended else "state", known)]
        if run.ended:
            return
        yield []


def all_runs(space: Workspace, job: str | None, cursor: int | None) -> Iterator[list[Notice]]:
    """One job's output, or every job's, for ever. Without a cursor, from now."""
    reading, continuity = _Reading(space), Continuity(from_the_start=False)
    cursor = events.newest(space.db) if cursor is None else cursor
    yield [Notice("start", {}, cursor)]
    while True:
        page, cursor = events.across_runs(space.db, job, cursor)
        jobs = {run: job or history.job_of(space.db, run) for run in {each.run for each in page}}
        notices = [*map(reading.notice, continuity.check(page))]
        yield [each._replace(data=each.data | {"job": jobs[each.data["run"]]}) for each in notices]
