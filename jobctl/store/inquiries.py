"""The lookups behind `why` and `top`. None grows with the history or the backlog."""

from typing import NamedTuple

from jobctl.model.run import Lane
from jobctl.store.claims import READY
from jobctl.store.database import Database
from jobctl.store.endings import WAITING_KINDS, WAITING_SLOTS

_NEAR = 2000  # how far into a job's own runs to look
_FIRST = 20_000  # and how far into an index that all jobs share
_OF_SCOPE = "job = ? AND scope = ? AND slot IS NOT NULL"


class Brief(NamedTuple):
    """A run without its arguments and result, which can be large."""

    id: int
    job: str
    lane_text: str
    state: str
    reason: str | None
    origin: str
    attempt: int
    slots: int
    scope: str | None
    slot: float | None
    scheduled_at: float
    due_at: float | None
    started_at: float | None
    ended_at: float | None
    node: str | None
    error: str | None
    progress: float | None
    progress_message: str | None

    @property
    def lane(self) -> Lane:
        return Lane.parse(self.lane_text)


_COLUMNS = "id, job, lane, state, reason, origin, attempt, count, " + ", ".join(Brief._fields[8:])


def _select(db: Database, where: str, *values: object) -> list[Brief]:
    return [*map(Brief._make, db.rows(f"SELECT {_COLUMNS} FROM runs WHERE {where}", *values))]


def by_id(db: Database, ids: list[int]) -> list[Brief]:
    return _select(db, "id = ANY(?) ORDER BY id", ids)


def running(db: Database) -> list[Brief]:
    return sorted(_select(db, "state = 'running'"), key=lambda run: (run.started_at, run.id))


def last_failures(db: Database, limit: int) -> list[Brief]:
    """The newest first."""
    return _select(db, "state = 'failed' ORDER BY state DESC, id DESC LIMIT ?", limit)


def scopes(db: Database, job: str) -> list[str]:
    """Those in which the job has had slots. It hops through the index."""
    sql = "SELECT min(scope) FROM runs WHERE job = ? AND slot IS NOT NULL AND scope {} ?"
    found, scope = [], db.value(sql.format(">="), job, "")
    while scope is not None:
        found.append(scope)
        scope = db.value(sql.format(">"), job, scope)
    return found


def slot_from(db: Database, job: str, scope: str, moment: float) -> Brief | None:
    """The first record whose slot, or whose stretch's last slot, is not before the moment."""
    found = _select(db, f"{_OF_SCOPE} AND slot >= ? ORDER BY slot LIMIT 1", job, scope, moment)
    return found[0] if found else None


def slots_before(db: Database, job: str, scope: str, moment: float, limit: int) -> list[Brief]:
    """The latest first."""
    where = f"{_OF_SCOPE} AND slot < ? ORDER BY slot DESC LIMIT ?"
    return _select(db, where, job, scope, moment, limit)


def unfinished_at(db: Database, skipped: Brief, moment: float) -> Brief | None:
    """The run that a slot gave way to, if it can still be found."""
    near = "id IN (SELECT id FROM runs WHERE job = ? AND id < ? ORDER BY job DESC, id DESC LIMIT ?)"
    candidates = slots_before(db, skipped.job, skipped.scope or "", moment, 5)
    candidates += _select(db, f"{near} AND started_at <= ?", skipped.job, skipped.id, _NEAR, moment)
    for run in candidates:
        if run.state != "skipped" and (run.ended_at is None or run.ended_at >= moment):
            return run
    return None


def ready_heads(db: Database, job: str) -> list[Brief]:
    """The run that is next in each of the job's lanes."""
    heads, lane = [], f"{job}/"
    sql = f"SELECT min(lane) FROM runs WHERE {READY} AND lane > ?"
    while (lane := db.value(sql, lane)) and lane.startswith(f"{job}/"):
        order = "ORDER BY priority DESC, depth DESC, id LIMIT 1"
        heads += _select(db, f"{READY} AND lane = ? {order}", lane)
    return heads


def first_not_ready(db: Database, job: str) -> list[Brief]:
    """A held run and a delayed one. No index has these by job, so only likely places are read."""
    newest = "SELECT id, job, state, due_at FROM runs WHERE job = ? ORDER BY job DESC, id DESC"
    # `|| ''` keeps SQLite from preferring the index of the job's whole history.
    slots = f"SELECT id, job, state, due_at FROM runs WHERE {WAITING_SLOTS} AND job || '' = ?"
    ids = []
    for kind, order in zip(WAITING_KINDS[:2], ("id", "due_at"), strict=True):
        first = f"SELECT id, job, state, due_at FROM runs WHERE {kind} ORDER BY {order}"
        for source, values in (slots, (job, _NEAR)), (first, (_FIRST,)), (newest, (job, _NEAR)):
            sql = f"SELECT id FROM ({source} LIMIT ?) AS few WHERE {kind} AND job = ?"
            if run := db.value(f"{sql} ORDER BY {order} LIMIT 1", *values, job):
                ids.append(run)
                break
    return by_id(db, ids)


def is_pushed_type(db: Database, job: str) -> bool:
    """Whether its newest run came from a producer, for an outside worker."""
    return bool(db.value("SELECT options FROM runs WHERE job = ? ORDER BY id DESC LIMIT 1", job))
