"""Questions that a dashboard asks every few seconds, so each reads only narrow rows."""

from typing import NamedTuple

from jobctl.store.database import Database
from jobctl.store.listings import COLUMNS, Listing


class Mark(NamedTuple):
    """A run as a chart draws it."""

    id: int
    state: str
    scheduled_at: float
    started_at: float | None
    ended_at: float | None


def listings_of(db: Database, jobs: list[str]) -> list[Listing]:
    sql = f"SELECT {COLUMNS} FROM listings WHERE job = ANY(?) ORDER BY job, node"
    return [*map(Listing._make, db.rows(sql, jobs))]


def timings(db: Database) -> list[tuple[str, str]]:
    """(job, timing) of the jobs that have slots."""
    return db.rows("SELECT job, timing FROM listings WHERE timing <> ''")


def broken_jobs(db: Database) -> list[str]:
    sql = "SELECT DISTINCT job FROM listings WHERE error IS NOT NULL ORDER BY job"
    return [job for (job,) in db.rows(sql)]


def failing_jobs(db: Database) -> list[tuple[str, int]]:
    """(job, run) where nothing has succeeded since that run failed, the latest first."""
    return db.rows(
        "SELECT job, last_run FROM totals bad WHERE state = 'failed'"
        " AND NOT EXISTS (SELECT 1 FROM totals WHERE job = bad.job AND state = 'succeeded'"
        " AND last_at >= bad.last_at) AND EXISTS (SELECT 1 FROM listings WHERE job = bad.job)"
        " ORDER BY last_at DESC"
    )


def lately_active(db: Database, since: float, limit: int) -> list[str]:
    sql = "SELECT job FROM totals WHERE last_at >= ? ORDER BY last_at DESC LIMIT ?"
    return [job for (job,) in db.rows(sql, since, limit)]


def marks(db: Database, job: str, limit: int) -> list[Mark]:
    """A job's last ended runs, passing over any backlog, and its running ones."""
    select = f"SELECT {', '.join(Mark._fields)} FROM runs WHERE"
    last = "(SELECT max(last_run) FROM totals WHERE job = ?)"
    ended = f"{select} job = ? AND id <= {last} AND ended_at IS NOT NULL ORDER BY id DESC LIMIT ?"
    rows = db.rows(ended, job, job, limit)
    # `|| ''` keeps the planner on the index of running runs, and off the job's whole history.
    rows += db.rows(f"{select} state = 'running' AND job || '' = ? LIMIT ?", job, limit)
    return sorted(map(Mark._make, rows))[-limit:]


def first_created_from(db: Database, moment: float) -> int:
    """The lowest id that a run created at or after `moment` has. Ids rise with time, so bisect."""
    low, high = 1, (db.value("SELECT max(id) FROM runs") or 0) + 1
    sql = "SELECT created_at FROM runs WHERE id >= ? ORDER BY id LIMIT 1"
    while low < high:
        middle = (low + high) // 2
        created_at = db.value(sql, middle)
        low, high = (middle + 1, high) if created_at and created_at < moment else (low, middle)
    return low
