"""Looking at runs, and acting on them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from jobctl.api import reservations, times
from jobctl.api.workspace import Workspace
from jobctl.errors import InvalidInput, JobctlError, NotFound
from jobctl.model import values
from jobctl.model.run import Run
from jobctl.store import endings, enqueue, events, history, listings, totals
from jobctl.store.desk import check_arguments, check_priority
from jobctl.system.text import printable

MOST = 1_000_000
_MOST_IN_A_TREE = 200


def parse_since(space: Workspace, text: str) -> float:
    """A time, or a duration back from now."""
    with values.naming("since", text):
        return times.since(text, space.places.timezone, space.db.now())


def check_known(space: Workspace, job_id: str) -> None:
    """A removed job is still known by its history."""
    db = space.db
    if job_id.isprintable():
        if totals.read(db, job_id) or listings.of_job(db, job_id):
            return
        if history.search(db, job=job_id, limit=1):
            return
        if space.has_catalog:
            space.sync()
        if listings.of_job(db, job_id):
            return
    if job_id.isdecimal():
        raise NotFound(f"there is no job {job_id!r}; show, logs and why take --run {job_id}")
    raise listings.unknown(db, job_id)


def named(space: Workspace, ids: Sequence[int]) -> list[Run]:
    """Raises NotFound."""
    return [history.get(space.db, run) for run in ids]


def search(
    space: Workspace,
    job_id: str | None,
    state: str | None,
    queue: str | None,
    since: str | None,
    limit: int,
) -> list[Run]:
    """The newest first."""
    if job_id is not None:
        check_known(space, job_id)
    moment = None if since is None else parse_since(space, since)
    queue = queue and printable(queue)
    return history.search(space.db, job=job_id, state=state, queue=queue, since=moment, limit=limit)


def not_rerun(
    space: Workspace, job_id: str | None, state: str, queue: str | None, since: str | None
) -> list[Run]:
    """The oldest first."""
    found = search(space, job_id, state, queue, since, MOST)
    return [run for run in reversed(found) if run.rerun_as is None]


def summary(space: Workspace, run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "job": run.job,
        "state": run.state,
        "reason": run.reason,
        "exit_code": run.exit_code,
        "attempt": run.attempt,
        "count": run.count,
        "scheduled_at": space.iso(run.scheduled_at),
        "started_at": space.iso(run.started_at),
        "ended_at": space.iso(run.ended_at),
        "result": None if run.result is None else json.loads(run.result),
        "parent": run.parent,
        "node": run.node,
        "queue": run.queue,
        "origin": run.origin,
        "priority": run.priority,
        "duration": run.duration,
        "due_at": space.iso(run.due_at),
        "last_slot": space.iso(run.slot) if run.count > 1 else None,
        "progress": run.progress,
        "progress_message": run.progress_message,
        "error": run.error,
        "rerun_as": run.rerun_as,
    }


def earlier_attempts(space: Workspace, run: int) -> Iterator[dict[str, Any]]:
    cursor = 0
    while page := events.after(space.db, run, ["attempt"], cursor):
        cursor = page[-1].id
        for outcome in (json.loads(event.data) for event in page):
            keys = "attempt", "reason", "exit_code", "error", "traceback"
            times = {key: space.iso(outcome[key]) for key in ("started_at", "ended_at")}
            yield {key: outcome[key] for key in keys} | times


def details(space: Workspace, run_id: int) -> dict[str, Any]:
    """Everything about a run, with the first of its descendants as a tree under `children`."""
    run = history.get(space.db, run_id)
    root: dict[str, Any] = summary(space, run) | {
        "args": json.loads(run.args),
        "key": run.key,
        "created_at": space.iso(run.created_at),
        "expires_at": space.iso(run.expires_at),
        "cpu": run.cpu,
        "memory": run.memory,
        "traceback": run.traceback,
        "attempts": list(earlier_attempts(space, run.id)),
    }
    nodes: list[dict[str, Any]] = [root]
    for node in nodes:
        room = max(0, _MOST_IN_A_TREE - len(nodes))
        children, count = history.children(space.db, node["id"], room)
        node["children"] = [summary(space, child) for child in children]
        node["more_children"] = count - len(children)
        nodes += node["children"]
    return root


def cancel(space: Workspace, ids: Sequence[int]) -> list[Run]:
    """Returns the runs as they were. Cancelling one that has ended changes nothing."""
    before = named(space, ids)
    endings.cancel(space.db, list(ids))
    return before


def approve(space: Workspace, ids: Sequence[int]) -> None:
    """All of them or, if one is not held, none."""
    with space.db.transaction():
        for run in named(space, ids):
            if run.state != "held":
                raise JobctlError(f"run {run.id} is {run.state}, not held")
        enqueue.approve(space.db, list(ids))


def rerun(space: Workspace, originals: Sequence[Run]) -> list[int]:
    """Queue a new run with the arguments of each, all or none. A hook keeps its parent."""
    db, ids = space.db, []
    with db.transaction():
        for run in originals:
            if not run.ended:
                raise JobctlError(f"run {run.id} is still {run.state}")
            is_pushed_type = run.options is not None and not listings.find(db, run.job)
            job = reservations.undefined(run.job) if is_pushed_type else space.job(run.job)
            request = enqueue.Request(
                priority=run.priority,
                key=run.key,
                queue=run.queue if job.remote else None,
                parent=run.parent if run.origin == "hook" else None,
                options=run.options,
                retries=run.retries,
            )
            origin = "hook" if request.parent else "call"
            ids += enqueue.enqueue(db, job, check_arguments(job, [run.args]), request, origin)
            enqueue.note_rerun(db, run.id, ids[-1])
            events.copy_input(db, run.id, ids[-1])
    return ids


def change(space: Workspace, run_id: int, at: object = None, priority: int | None = None) -> None:
    """Give a waiting run another time or priority."""
    check_priority(priority)
    if at is None and priority is None:
        raise InvalidInput("give a time or a priority")
    with values.naming("at", at):
        moment = None if at is None else values.parse_instant(at, space.places.timezone)
    run = history.get(space.db, run_id)
    if not enqueue.reschedule(space.db, run.id, moment, priority):
        raise JobctlError(f"run {run.id} is no longer waiting")
