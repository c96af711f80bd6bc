"""Counts of ended runs, kept as they end, so that no summary has to read the history."""

from typing import NamedTuple

from jobctl.store.database import Database


class Total(NamedTuple):
    job: str
    state: str
    runs: int
    seconds: float  # their durations, added up
    late: float  # how long after their time they started, added up
    last_run: int
    last_at: float


def add(db: Database, total: Total) -> None:
    db.execute(
        "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (job, state) DO UPDATE SET"
        " count = totals.count + excluded.count, seconds = totals.seconds + excluded.seconds,"
        " late = totals.late + excluded.late, last_run = excluded.last_run,"
        " last_at = excluded.last_at",
        *total,
    )
    db.execute(
        "INSERT INTO hours VALUES (?, ?, ?) ON CONFLICT (hour, state) DO UPDATE SET"
        " count = hours.count + excluded.count",
        int(total.last_at // 3600 * 3600),
        total.state,
        total.runs,
    )


def read(db: Database, *jobs: str) -> list[Total]:
    """Of these jobs or all, since the ledger was made. Pruning does not lower them."""
    sql = "SELECT * FROM totals"
    rows = db.rows(f"{sql} WHERE job = ANY(?)", list(jobs)) if jobs else db.rows(sql)
    return [*map(Total._make, rows)]


def by_hour(db: Database, since: float) -> list[tuple[int, str, int]]:
    """(start of the hour, state, runs)"""
    sql = "SELECT hour, state, count FROM hours WHERE hour > ? ORDER BY hour"
    return db.rows(sql, int(since) - 3600)
