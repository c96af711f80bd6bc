"""Jobs and runs a page at a time, for when there are too many to list."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from jobctl.api import jobs, runs
from jobctl.api.waiting import Scene
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput
from jobctl.model import values
from jobctl.model.run import Run
from jobctl.store import browsing, history, inquiries, listings

type Only = Literal["running", "failing", "paused", "broken"]


def _only(space: Workspace, only: Only) -> set[str]:
    match only:
        case "running":
            return history.running_jobs(space.db)
        case "failing":
            return {job for job, _ in browsing.failing_jobs(space.db)}
        case "paused":
            return jobs.paused(space)
        case "broken":
            return set(browsing.broken_jobs(space.db))


def _matching(space: Workspace, search: str, tag: str | None) -> list[str]:
    listed, words = listings.everything(space.db), search.casefold().split()
    definitions = json.loads(f"[{','.join([each.definition or '{}' for each in listed])}]")
    found: dict[str, None] = {}
    for listing, keys in zip(listed, definitions, strict=True):
        tags = keys.get("tags", ())
        text = " ".join([listing.job, keys.get("description", ""), *tags]).casefold()
        if (tag is None or tag in tags) and all(word in text for word in words):
            found[listing.job] = None
    return list(found)


def job_page(
    space: Workspace, search: str, tag: str | None, only: Only | None, part: slice, recent: int
) -> tuple[Sequence[Mapping[str, Any]], int]:
    """A part of the jobs that match, each with its `recent` last runs, and the number of all."""
    ids = _matching(space, search, tag) if search or tag else listings.job_ids(space.db)
    if only:
        ids = [*filter(_only(space, only).__contains__, ids)]
    rows = jobs.rows_of(space, browsing.listings_of(space.db, ids[part]))
    if not recent:
        return rows, len(ids)
    last = {row["id"]: browsing.marks(space.db, row["id"], recent) for row in rows}
    return [{**row, "recent": marks(space, last[row["id"]])} for row in rows], len(ids)


def marks(space: Workspace, found: list[browsing.Mark]) -> list[dict[str, Any]]:
    return [
        {
            "id": mark.id,
            "state": mark.state,
            "started_at": space.iso(mark.started_at or mark.scheduled_at),
            "ended_at": space.iso(mark.ended_at if mark.started_at else mark.scheduled_at),
        }
        for mark in found
    ]


def brief(space: Workspace, run: Run) -> dict[str, Any]:
    """A run in a list: without its result, which may be megabytes."""
    summary = runs.summary(space, replace(run, result=None))
    del summary["result"]
    return summary


def run_in_full(space: Workspace, run_id: int) -> dict[str, Any]:
    """With what holds it back, in the words of `why`."""
    details = runs.details(space, run_id) | {"waiting": None}
    if details["state"] in ("held", "queued"):
        for run in inquiries.by_id(space.db, [run_id]):
            details["waiting"] = Scene(space).obstacle(run).text
    return details


def run_page(
    space: Workspace,
    *,
    job: str | None,
    state: str | None,
    queue: str | None,
    parent: int | None,
    since: str | None,
    until: str | None,
    before: int | None,
    limit: int,
) -> tuple[list[dict[str, Any]], bool]:
    """The newest runs that match, and whether there are more. Times are those of creation."""
    if job is not None:
        runs.check_known(space, job)
    if queue is not None and not queue.isprintable():
        raise InvalidInput(f"queue = {queue!r:.80}: a name is printable")
    if until is not None:
        with values.naming("until", until):
            moment = values.parse_instant(until, space.places.timezone)
        first_after = browsing.first_created_from(space.db, moment)
        before = min(before or first_after, first_after)
    earliest = 0.0 if since is None else runs.parse_since(space, since)
    found = history.search(
        space.db, job=job, state=state, queue=queue, parent=parent, before=before, limit=limit + 1
    )
    found = [run for run in found if run.created_at >= earliest]
    return [brief(space, run) for run in found[:limit]], len(found) > limit
