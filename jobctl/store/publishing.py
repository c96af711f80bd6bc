"""Brings the ledger in line with a node's catalog."""

from jobctl.store import endings
from jobctl.store.database import Database
from jobctl.store.listings import COLUMNS, Listing


def publish(db: Database, node: str, sources: list[str] | None, listings: list[Listing]) -> None:
    """Replace what these files, or all of a node's, gave. Slots of old schedules are withdrawn."""
    forget = "DELETE FROM listings WHERE node = ? {} RETURNING job, timing"
    with db.transaction():
        if sources is None:
            before = db.rows(forget.format(""), node)
        else:
            before = db.rows(forget.format("AND source = ANY(?)"), node, sources)
        db.insert_many("listings", COLUMNS, listings)
        if gone := {row for row in before if row[1]} - {(e.job, e.timing) for e in listings}:
            sql = "SELECT job, timing FROM listings WHERE job = ANY(?)"
            elsewhere = db.rows(sql, [job for job, _ in gone])
            _withdraw(db, [job for job, _ in gone.difference(elsewhere)])
        db.ring("work", "daemon", "news")


def _withdraw(db: Database, jobs: list[str]) -> None:
    sql = "DELETE FROM runs WHERE state = 'planned' AND scheduled_at > ? AND job = ANY(?)"
    db.execute(sql, db.now(), jobs)
    db.execute("UPDATE schedules SET runs = 0 WHERE job = ANY(?)", jobs)
    defined = "SELECT 1 FROM listings WHERE job = runs.job AND definition IS NOT NULL"
    for slots in endings.WAITING_SLOTS, "state = 'planned'":
        orphans = f"{slots} AND job = ANY(?) AND NOT EXISTS ({defined})"
        endings.end_waiting(db, "cancelled", "removed", orphans, jobs)
