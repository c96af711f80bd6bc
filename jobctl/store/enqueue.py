"""Puts on-demand runs into the ledger."""

from typing import Any, NamedTuple

from jobctl.calls import payload
from jobctl.model.job import Job
from jobctl.model.run import Lane
from jobctl.store import listings
from jobctl.store.database import Database


class Request(NamedTuple):
    """How to queue a run, where that differs from its job."""

    at: float | None = None
    expires_at: float | None = None
    priority: int | None = None
    key: str | None = None
    parent: int | None = None
    queue: str | None = None
    trace: str | None = None
    options: str | None = None
    retries: int | None = None


def _shared(db: Database, job: Job, request: Request, origin: str) -> dict[str, Any]:
    now, queue = db.now(), request.queue or job.queue
    shared: dict[str, Any] = {
        "job": job.id,
        "queue": queue,
        "lane": str(Lane(job.id, "call", "", queue)),
        "state": "held" if job.approval else "queued",
        "origin": origin,
        "priority": job.priority if request.priority is None else request.priority,
        "created_at": now,
        "scheduled_at": now if request.at is None else request.at,
    }
    if request.at is not None and request.at > now:
        shared["due_at"] = request.at
    for column in "expires_at", "key", "trace", "options", "retries":
        if (value := getattr(request, column)) is not None:
            shared[column] = value
    return shared


def enqueue(
    db: Database, job: Job, arguments: list[str], request: Request, origin: str = "call"
) -> list[int]:
    """Queue one run for each JSON text, all or none. An unfinished run with the key is reused."""
    if not arguments:
        return []
    shared = _shared(db, job, request, origin)
    with db.transaction(exclusive=request.key is not None):
        if request.key is not None:
            # `|| ''` keeps the planner off the index of the job's whole history.
            sql = "SELECT id FROM runs WHERE job || '' = ? AND key = ? AND ended_at IS NULL"
            if existing := db.value(sql, job.id, request.key):
                return [existing]
        if request.parent is not None:
            sql = "SELECT coalesce(root, id), depth FROM runs WHERE id = ?"
            for root, depth in db.rows(sql, request.parent):
                # Deeper runs go first, so that few parents are waiting at any time.
                depth = depth + 1 if origin == "call" else 0
                shared |= {"parent": request.parent, "root": root, "depth": depth}
        db.ring("work")
        return db.insert_runs(shared, "args", arguments)


def enqueue_hooks(db: Database, hooks: list[str], parent: int, trace: str | None = None) -> None:
    for hook in dict.fromkeys(hooks):
        # The run of a hook that is not defined yet waits, where it can be seen.
        job = listings.find(db, hook) or Job(id=hook)
        if job.enabled:
            arguments = [payload.encode(job.args, "the arguments")]
            enqueue(db, job, arguments, Request(parent=parent, trace=trace), "hook")


def note_rerun(db: Database, original: int, new: int) -> None:
    db.execute("UPDATE runs SET rerun_as = ? WHERE id = ?", new, original)


def approve(db: Database, ids: list[int]) -> int:
    with db.transaction():
        db.ring("work", "news")
        sql = "UPDATE runs SET state = 'queued' WHERE id = ANY(?) AND state = 'held'"
        return db.execute(sql, ids)


def reschedule(db: Database, run: int, at: float | None, priority: int | None) -> bool:
    """Change a waiting run's time or priority. False if it is no longer waiting."""
    waiting = "WHERE id = ? AND state IN ('held', 'queued')"
    with db.transaction():
        db.ring("work", "news")
        if at is not None:
            first = "CASE WHEN attempt = 1 AND slot IS NULL THEN ? ELSE scheduled_at END"
            db.execute(f"UPDATE runs SET due_at = ?, scheduled_at = {first} {waiting}", at, at, run)
        sql = f"UPDATE runs SET priority = coalesce(?, priority) {waiting}"
        return db.execute(sql, priority, run) > 0
