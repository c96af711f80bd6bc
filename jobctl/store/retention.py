"""Prunes history in small steps, each a short transaction, so that no slot waits for it."""

import math
from collections.abc import Callable, Iterator

from jobctl.model.config import Config
from jobctl.model.job import Job
from jobctl.store import listings
from jobctl.store.database import Database

ALWAYS_KEPT = 20
_CHUNK = 500
_CHUNK_BYTES = 8 << 20
_HOURS_KEPT = 400 * 86400


def _protected_from(db: Database, job: str) -> int:
    """The id from which on a job's runs stay, whatever their age."""
    sql = "SELECT id FROM runs WHERE job = ? AND ended_at IS NOT NULL ORDER BY id DESC"
    return int(db.value(f"{sql} LIMIT 1 OFFSET ?", job, ALWAYS_KEPT - 1) or 0)


def _delete(db: Database, ids: list[int]) -> Iterator[None]:
    # The newest slot tells every node how far a schedule has come, and a hook reads its parent.
    needed = db.rows(
        "SELECT id FROM runs old WHERE id = ANY(?) AND (slot IS NOT NULL AND NOT EXISTS ("
        " SELECT 1 FROM runs WHERE job = old.job AND scope = old.scope AND slot > old.slot"
        " AND state <> 'planned') OR EXISTS ("
        " SELECT 1 FROM runs WHERE parent = old.id AND ended_at IS NULL) OR EXISTS ("
        " SELECT 1 FROM runs WHERE id = old.parent AND ended_at IS NULL))",
        ids,
    )
    ids = list(set(ids).difference(run for (run,) in needed))
    sql = "SELECT run, sum(length(data)) FROM events WHERE run = ANY(?) GROUP BY run"
    sizes: dict[int, int] = dict(db.rows(sql, ids))
    ids.sort(reverse=True)
    while ids:
        step, size = [], 0
        while ids and size < _CHUNK_BYTES:
            step.append(ids.pop())
            size += sizes.get(step[-1], 0)
        with db.transaction():
            db.execute("DELETE FROM events WHERE run = ANY(?)", step)
            db.execute("DELETE FROM runs WHERE id = ANY(?)", step)
        yield


def _by_age(db: Database, job: str, oldest: float, oldest_success: float) -> Iterator[None]:
    cursor, end = 0, _protected_from(db, job)
    sql = "SELECT id, state, ended_at, created_at FROM runs WHERE job = ? AND id > ? AND id < ?"
    while rows := db.rows(f"{sql} ORDER BY id LIMIT ?", job, cursor, end, _CHUNK):
        if old := [
            run
            for run, state, ended_at, _ in rows
            if ended_at and ended_at < (oldest_success if state == "succeeded" else oldest)
        ]:
            yield from _delete(db, old)
        if rows[-1][3] >= oldest_success:
            return
        cursor = rows[-1][0]
        yield


def _by_size(db: Database, most: int) -> Iterator[None]:
    protected: dict[str, int] = {}
    for only_successes in True, False:
        cursor = 0
        sql = "SELECT id, job, state, ended_at FROM runs WHERE id > ? ORDER BY id LIMIT ?"
        while (excess := db.size() - most) > 0 and (rows := db.rows(sql, cursor, _CHUNK)):
            for job in {row[1] for row in rows} - protected.keys():
                protected[job] = _protected_from(db, job)
            old = [
                run
                for run, job, state, ended_at in rows
                if ended_at
                and run < protected[job]
                and (state == "succeeded" or not only_successes)
            ]
            for _ in _delete(db, old):
                yield
                if excess < _CHUNK * _CHUNK_BYTES and db.size() <= most:
                    return
            cursor = rows[-1][0]
            yield


def prune(
    db: Database, config: Config, find: Callable[[str], Job | None], now: float
) -> Iterator[None]:
    """Yields between steps. Drive it to its end to prune everything."""
    sql = "SELECT job FROM totals GROUP BY job HAVING sum(count) > ?"
    for (job_id,) in db.rows(sql, ALWAYS_KEPT):
        job = find(job_id) or listings.find(db, job_id) or Job(id=job_id)
        keep = job.keep or config.keep
        keep_success = min(keep, math.inf if job.keep_success is None else job.keep_success)
        yield from _by_age(db, job_id, now - keep, now - keep_success)
        yield
    yield from _by_size(db, config.keep_size)
    with db.transaction():
        db.execute("DELETE FROM hours WHERE hour < ?", int(now - _HOURS_KEPT))
        db.execute("DELETE FROM outbox WHERE due_at < ?", now - config.keep)
