"""Who may hold running runs."""

import os
from typing import NamedTuple

from jobctl.store import notes
from jobctl.store.database import Database


class Registration(NamedTuple):
    id: str
    node: str
    kind: str  # "daemon", "standalone", or the name of a front that claims for outside workers
    pid: int
    started_at: float
    seen_at: float


class Held(NamedTuple):
    run: int
    job: str
    attempt: int


def check_in(db: Database, runner: str, node: str, kind: str) -> None:
    """Register, or renew the lease."""
    now = db.now()
    # Not exclusive, so that a node that hangs on to the lock costs no other its lease.
    with db.transaction(exclusive=False):
        db.execute(
            "INSERT INTO runners VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at",
            *(runner, node, kind, os.getpid(), now, now),
        )


def check_out(db: Database, runner: str) -> None:
    with db.transaction():
        sql = "DELETE FROM runners WHERE id = ? RETURNING node, kind, seen_at"
        for node, kind, seen_at in db.rows(sql, runner):
            if kind == "daemon":
                notes.put(db, f"left/{node}", seen_at)


def left_at(db: Database, node: str) -> float | None:
    """The last heartbeat of a node that has no runner now."""
    moment: float | None = notes.get(db, f"left/{node}")
    return moment


def registered(db: Database) -> list[Registration]:
    return [*map(Registration._make, db.rows("SELECT * FROM runners ORDER BY seen_at"))]


def held_by(db: Database, runner: str) -> list[Held]:
    sql = "SELECT id, job, attempt FROM runs WHERE state = 'running' AND runner = ?"
    return [*map(Held._make, db.rows(sql, runner))]
