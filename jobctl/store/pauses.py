"""Pauses: a gate in the ledger that every claim obeys, and a copy in the schedule state."""

import time
from typing import TYPE_CHECKING

from jobctl.model.planning import CLAIM_AHEAD, NEVER_PAUSED, Pause
from jobctl.store import endings
from jobctl.store.database import Database

if TYPE_CHECKING:
    from jobctl.store.local import LocalState


def queue_gate(queue: str) -> str:
    """A job's gate is its id, which cannot hold a slash."""
    return f"/{queue}"


def read(db: Database, names: list[str]) -> dict[str, Pause]:
    sql = "SELECT name, since, until, changed_at FROM pauses WHERE name = ANY(?)"
    return {name: Pause(*rest) for name, *rest in db.rows(sql, names)}


def in_force(db: Database, now: float) -> dict[str, Pause]:
    sql = "SELECT name, since, until, changed_at FROM pauses WHERE until > ?"
    return {name: Pause(*rest) for name, *rest in db.rows(sql, now)}


def _write(db: Database, pauses: dict[str, Pause]) -> None:
    db.execute("DELETE FROM pauses WHERE name = ANY(?)", list(pauses))
    rows = [(name, *pause) for name, pause in pauses.items()]
    db.insert_many("pauses", "name, since, until, changed_at", rows)
    db.ring("work", "news", "daemon")


def change(db: Database, local: LocalState | None, names: list[str], until: float | None) -> None:
    """Pause until a time, or resume. On return no later slot of a paused job starts."""
    with db.transaction():
        now, known = db.now(), read(db, names)
        changes = {}
        for name in names:
            old = known.get(name, NEVER_PAUSED)
            changed_at = max(now, old.changed_at + 0.001)
            if until is not None:
                changes[name] = Pause(old.since if old.until > now else now, until, changed_at)
            elif old.until > now:
                changes[name] = Pause(min(old.since, now), now, changed_at)
        _write(db, changes)
        if until is not None:
            unstarted = f"{endings.WAITING_SLOTS} AND attempt = 1 AND job = ANY(?)"
            endings.end_waiting(db, "skipped", "paused", unstarted, names)
    if local:
        local.pauses.update(changes)
    if until is not None:
        time.sleep(CLAIM_AHEAD)  # a slot that was claimed early is in the past after this


def reconcile(db: Database, local: LocalState) -> None:
    """Give each store the newer version of each pause, so that losing one forgets none."""
    copies = {name: Pause(*pause) for name, pause in local.pauses.items()}
    with db.transaction():
        gates = in_force(db, -1.0)
        if missing := _newer(copies, gates):
            _write(db, missing)
    local.pauses.update(_newer(gates, copies))


def _newer(these: dict[str, Pause], those: dict[str, Pause]) -> dict[str, Pause]:
    return {k: v for k, v in these.items() if v.changed_at > those.get(k, NEVER_PAUSED).changed_at}
