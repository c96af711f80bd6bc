"""Runs that outside workers hold. It is all in the ledger, so any server can take over."""

from typing import NamedTuple

from jobctl.model.run import Lane
from jobctl.store.claims import READY
from jobctl.store.database import Database

OUTSIDE = "outside/"  # a holder's name in `runs.runner` is this, then the worker's id

_HEAD = f"FROM runs WHERE {READY} AND lane = ? ORDER BY priority DESC, depth DESC, id LIMIT 1"


class Held(NamedTuple):
    run: int
    job: str
    queue: str
    attempt: int
    retries: int | None
    holder: str
    created_at: float
    scheduled_at: float
    started_at: float
    options: str | None


_SELECT = (
    "SELECT id, job, queue, attempt, retries, runner, created_at, scheduled_at, started_at, options"
    f" FROM runs WHERE state = 'running' AND substr(runner, 1, {len(OUTSIDE)}) = '{OUTSIDE}'"
)


def every(db: Database) -> list[Held]:
    return [*map(Held._make, db.rows(_SELECT))]


def matching(db: Database, keys: list[str], ids: list[int]) -> list[Held]:
    rows = db.rows(f"{_SELECT} AND key = ANY(?)", keys) if keys else []
    return [*map(Held._make, rows), *by_id(db, ids)]


def by_id(db: Database, ids: list[int]) -> list[Held]:
    return [*map(Held._make, db.rows(f"{_SELECT} AND id = ANY(?)", ids))] if ids else []


def assign(db: Database, holders: list[tuple[int, str]]) -> None:
    """Share out runs that were claimed together."""
    db.update_many("runs", "id, runner", "SET runner = :runner WHERE runs.id = :id", holders)


def head_has_options(db: Database, lane: Lane) -> bool:
    return bool(db.value(f"SELECT options IS NOT NULL {_HEAD}", str(lane)))


def head_scheduled_at(db: Database, lane: Lane) -> float | None:
    moment: float | None = db.value(f"SELECT scheduled_at {_HEAD}", str(lane))
    return moment
