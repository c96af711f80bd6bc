"""Ends attempts and runs. Each write names run, runner and attempt, so a late one does nothing."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from jobctl.model.job import Job
from jobctl.model.run import Lane, Outcome, Verdict, judge
from jobctl.model.tracing import attempt_traceparent
from jobctl.store import listings, outbox, totals
from jobctl.store.database import Database
from jobctl.store.enqueue import enqueue_hooks
from jobctl.store.totals import Total

# Worded exactly as the partial indexes are, so that they are used.
WAITING_SLOTS = "slot IS NOT NULL AND (state = 'queued' OR state = 'held')"
WAITING_KINDS = (
    "state = 'held'",
    "state = 'queued' AND due_at IS NOT NULL",
    "state = 'queued' AND due_at IS NULL",
)
_CHUNK = 2000  # runs ended in one transaction, which keeps slots waiting meanwhile

_COLUMNS = "id, attempt, started_at, ended_at, result, exit_code, cpu, memory, runner"
_RECORD = (
    "started_at = coalesce(:started_at, runs.started_at), result = :result,"
    " exit_code = :exit_code, cpu = :cpu, memory = :memory, runner = NULL"
)
_OURS = "runs.id = :id AND runs.attempt = :attempt AND runs.runner = :runner"


class Reporter(NamedTuple):
    """The runner that held the attempts."""

    runner: str
    node: str
    tracing: bool = False


def succeed(db: Database, by: Reporter, job: Job, outcomes: list[Outcome], late: float) -> set[int]:
    """Record successes together, with their lateness added up. Returns the runs no longer ours."""
    if job.on_success or job.on_finish or job.alerts or job.lock or by.tracing:
        return {outcome.run for outcome in outcomes if not finish(db, by, job, outcome)}
    runner = (by.runner,)
    change = f"SET state = 'succeeded', ended_at = :ended_at, {_RECORD} WHERE {_OURS}"
    count = db.update_many("runs", _COLUMNS, change, [each[:8] + runner for each in outcomes])
    if outcomes[0].exit_code is None:  # an outside worker's: its job may have been edited since
        sql = "DELETE FROM locks WHERE (SELECT state FROM runs WHERE id = run) <> 'running'"
        db.execute(sql)
    if count:
        seconds = sum([each[3] - (each[2] or each[3]) for each in outcomes])
        last = outcomes[-1]
        totals.add(db, Total(job.id, "succeeded", count, seconds, late, last.run, last.ended_at))
    db.ring("news")
    if count == len(outcomes):
        return set()
    sql = "SELECT id, attempt FROM runs WHERE id = ANY(?) AND state = 'succeeded'"
    recorded = set(db.rows(sql, [outcome.run for outcome in outcomes]))
    return {outcome.run for outcome in outcomes if outcome[:2] not in recorded}


def finish(db: Database, by: Reporter, job: Job, outcome: Outcome) -> Verdict | None:
    """Record any outcome, with its retry and hooks. None if the attempt is no longer ours."""
    run, attempt, ended_at = outcome.run, outcome.attempt, outcome.ended_at
    rows = db.rows(
        "SELECT stop, lane, scheduled_at, started_at, trace, retries FROM runs"
        " WHERE id = ? AND attempt = ? AND runner = ?",
        *(run, attempt, by.runner),
    )
    if not rows:
        return None
    stop, lane, scheduled_at, claimed_at, trace, retries = rows[0]
    outcome = outcome._replace(started_at=(started_at := outcome.started_at or claimed_at))
    verdict = judge(job if retries is None else replace(job, retries=retries), outcome, stop)
    db.execute("DELETE FROM locks WHERE run = ?", run)
    if verdict.state == "queued":
        _queue_retry(db, outcome, Lane.parse(lane), db.now() + verdict.delay)
    else:
        db.update_many(
            "runs",
            f"{_COLUMNS}, state, reason, error, traceback",
            "SET state = :state, reason = :reason, error = :error, traceback = :traceback,"
            f" ended_at = :ended_at, {_RECORD} WHERE {_OURS}",
            [(*outcome[:8], by.runner, *verdict[:2], outcome.error, outcome.traceback)],
        )
        late = max(0.0, started_at - scheduled_at) if attempt == 1 else 0.0
        totals.add(db, Total(job.id, verdict.state, 1, ended_at - started_at, late, run, ended_at))
    if verdict.state == "cancelled":
        cancel(db, _children(db, [run]))
    span = attempt_traceparent(trace, run, scheduled_at, attempt) if by.tracing else trace
    enqueue_hooks(db, verdict.hooks, run, span)
    if job.alerts or by.tracing:
        news = outcome._asdict() | {"job": job.id, "state": verdict.state, "event": "end"}
        del news["result"], news["traceback"]
        if job.alerts:
            outbox.post(db, "alert", by.node, [news])
        if by.tracing:
            news |= {"span": span, "parent_span": trace, "scheduled_at": scheduled_at}
            outbox.post(db, "trace", by.node, [news])
    db.ring("news", "work")
    return verdict


def _queue_retry(db: Database, outcome: Outcome, lane: Lane, due_at: float) -> None:
    db.execute(
        "INSERT INTO events (run, attempt, at, kind, position, data)"
        " VALUES (?, ?, ?, 'attempt', 0, ?)",
        *(outcome.run, outcome.attempt, outcome.ended_at, json.dumps(outcome._asdict()).encode()),
    )
    db.execute(
        "UPDATE runs SET state = 'queued', attempt = attempt + 1, lane = ?, due_at = ?,"
        " expires_at = NULL, started_at = NULL, runner = NULL, progress = NULL,"
        " progress_message = NULL WHERE id = ?",
        str(lane if lane.scheduled else lane._replace(kind="retry")),
        *(due_at, outcome.run),
    )


def release(db: Database, runner: str, ids: list[int]) -> None:
    """Put runs that were claimed but never begun back in the queue, with their attempt unspent."""
    rows = db.rows(
        "UPDATE runs SET state = 'queued', runner = NULL, node = NULL, started_at = NULL"
        " WHERE id = ANY(?) AND runner = ? RETURNING id, stop",
        *(ids, runner),
    )
    db.execute("DELETE FROM locks WHERE run = ANY(?)", [run for run, _ in rows])
    cancel(db, [run for run, stop in rows if stop])
    db.ring("work", "news")


def end_waiting(db: Database, state: str, reason: str | None, where: str, *values: object) -> int:
    """Cancel or skip the runs that the condition selects. It must select only waiting ones."""
    now = db.now()
    rows = db.rows(
        f"UPDATE runs SET state = ?, reason = ?, ended_at = ?, due_at = NULL WHERE {where}"
        " RETURNING job, id",
        *(state, reason, now, *values),
    )
    by_job = defaultdict(list)
    for job_id, run in rows:
        by_job[job_id].append(run)
    for job_id, runs in by_job.items():
        totals.add(db, Total(job_id, state, len(runs), 0.0, 0.0, max(runs), now))
        if reason != "paused" and (job := listings.find(db, job_id)) and job.on_finish:
            for run in runs:
                enqueue_hooks(db, job.on_finish, run)
        db.ring("news", "work")
    return len(rows)


def _children(db: Database, parents: list[int]) -> list[int]:
    sql = "SELECT id FROM runs WHERE parent = ANY(?) AND origin = 'call' AND ended_at IS NULL"
    return [child for (child,) in db.rows(sql, parents)]


def cancel(db: Database, ids: list[int], why: str = "cancelled") -> int:
    """Cancel runs and all that they called. Running ones are asked to stop."""
    count = 0
    with db.transaction():
        while ids:
            waiting = "id = ANY(?) AND state IN ('held', 'queued')"
            count += end_waiting(db, "cancelled", None if why == "cancelled" else why, waiting, ids)
            sql = "UPDATE runs SET stop = ? WHERE id = ANY(?) AND runner IS NOT NULL"
            count += db.execute(sql, why, ids)
            ids, why = _children(db, ids), "cancelled"
            db.ring("work")
    return count


def cancel_waiting(db: Database, column: str, value: str, reason: str | None = None) -> int:
    """Cancel every run of a job or a queue that is waiting now."""
    count, newest = 0, db.value("SELECT max(id) FROM runs") or 0
    for kind in WAITING_KINDS:
        chunk = f"id IN (SELECT id FROM runs WHERE {kind} AND {column} = ? AND id + 0 <= ? LIMIT ?)"
        ended = _CHUNK
        while ended == _CHUNK:
            with db.transaction():
                ended = end_waiting(db, "cancelled", reason, chunk, value, newest, _CHUNK)
            count += ended
    return count


def stop_requests(db: Database, runner: str) -> list[int]:
    sql = "SELECT id FROM runs WHERE stop IS NOT NULL AND ended_at IS NULL AND runner = ?"
    return [run for (run,) in db.rows(sql, runner)]
