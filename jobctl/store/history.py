"""Questions about runs. Each is answered from an index, however long the history is."""

from collections import Counter
from dataclasses import fields
from itertools import starmap
from typing import Any

from jobctl.errors import InvalidInput, NotFound, suggest
from jobctl.model.run import STATES, Lane, Run
from jobctl.store.claims import READY
from jobctl.store.database import Database
from jobctl.store.endings import WAITING_KINDS

_COLUMNS = ", ".join(field.name for field in fields(Run))
_LARGEST_ID = (1 << 63) - 1
_LIST_SHORTCUT = 20_000


def check_state(state: str) -> str:
    if (name := str(state).lower()) not in STATES:
        hint = suggest(name, list(STATES)) or f"; the states are {', '.join(STATES)}"
        raise InvalidInput(f"there is no state {state!r}{hint}")
    return name


def _select(db: Database, where: str, *values: object) -> list[Run]:
    return [*starmap(Run, db.rows(f"SELECT {_COLUMNS} FROM runs WHERE {where}", *values))]


def get(db: Database, run: int) -> Run:
    if 0 < run <= _LARGEST_ID:
        for found in _select(db, "id = ? AND state <> 'planned'", run):
            return found
    raise NotFound(f"there is no run {run}")


def job_of(db: Database, run: int) -> str:
    """Empty for a run that has been pruned."""
    return str(db.value("SELECT job FROM runs WHERE id = ?", run) or "")


def many(db: Database, ids: list[int]) -> list[Run]:
    return _select(db, "id = ANY(?) ORDER BY id", ids)


def outcomes(db: Database, ids: list[int]) -> list[tuple[Any, ...]]:
    """(id, state, reason, result, error, progress, progress message)"""
    columns = "id, state, reason, result, error, progress, progress_message"
    return db.rows(f"SELECT {columns} FROM runs WHERE id = ANY(?)", ids)


def _in_state(state: str | None) -> list[str]:
    """Conditions that together select a state, each worded for a partial index."""
    if state is None:
        return ["state <> 'planned'"]
    state = check_state(state)
    return list(WAITING_KINDS[1:]) if state == "queued" else [f"state = '{state}'"]


def _filters(**columns: object) -> tuple[str, list[object]]:
    given = {name: value for name, value in columns.items() if value is not None}
    return "".join(f" AND {name} = ?" for name in given), list(given.values())


def _is_rare(db: Database, condition: str) -> bool:
    """Whether sorting what a state's own index holds beats walking the history backwards."""
    if "succeeded" in condition or "planned" in condition:
        return False
    sql = f"SELECT count(*) FROM (SELECT 1 FROM runs WHERE {condition} LIMIT ?) AS few"
    return bool(db.value(sql, _LIST_SHORTCUT) < _LIST_SHORTCUT)


def search(
    db: Database,
    *,
    job: str | None = None,
    state: str | None = None,
    queue: str | None = None,
    parent: int | None = None,
    since: float | None = None,
    before: int | None = None,
    limit: int = 20,
) -> list[Run]:
    """The newest runs that match. `before` is a run id, for paging."""
    filters, values = _filters(job=job, queue=queue, parent=parent)
    if since is not None:
        filters += " AND coalesce(ended_at, started_at, created_at) >= ?"
        values.append(since)
    ids: list[int] = []
    for condition in _in_state(state):
        rows = f"runs WHERE {condition}"
        if _is_rare(db, condition):
            rows = f"(SELECT * FROM {rows} LIMIT {_LIST_SHORTCUT * 2}) AS few WHERE 1 = 1"
        sql = f"SELECT id FROM {rows}{filters} AND id < ? ORDER BY id DESC LIMIT ?"
        ids += [run for (run,) in db.rows(sql, *values, before or _LARGEST_ID, limit)]
    return many(db, sorted(ids, reverse=True)[:limit])[::-1]


def count(db: Database, job: str | None, state: str | None, queue: str | None) -> int:
    filters, values = _filters(job=job, queue=queue)
    sql = "SELECT count(*) FROM runs WHERE {}" + filters
    return sum(db.value(sql.format(condition), *values) for condition in _in_state(state))


def latest_started(db: Database, job: str) -> Run | None:
    """The run whose output `logs` shows."""
    ended = "SELECT max(last_run) FROM totals WHERE job = ? AND seconds > 0"
    running = "SELECT max(id) FROM runs WHERE state = 'running' AND job = ?"
    floor = max(db.value(ended, job) or 0, db.value(running, job) or 0)
    begun = "(started_at IS NOT NULL OR attempt > 1)"
    # A backlog may lie after the floor; look a little way into it for a run awaiting its retry.
    near = "SELECT id FROM runs WHERE job = ? AND id >= ? ORDER BY id LIMIT 1000"
    for where, values in (f"id IN ({near})", (job, floor)), ("job = ? AND id < ?", (job, floor)):
        for run in _select(db, f"{where} AND {begun} ORDER BY id DESC LIMIT 1", *values):
            return run
    return None


def open_counts(db: Database) -> Counter[tuple[str, str, str]]:
    """Unfinished runs by (queue, job, kind); kind is held, delayed, ready or running."""
    counts: Counter[tuple[str, str, str]] = Counter()
    kinds = "held", "delayed", "ready", "running"
    for kind, where in zip(kinds, (*WAITING_KINDS, "state = 'running'"), strict=True):
        # `|| ''` keeps the planner from walking all of the history to get the groups in order.
        group = "lane" if where == READY else "lane || ''"
        for text, number in db.rows(f"SELECT {group}, count(*) FROM runs WHERE {where} GROUP BY 1"):
            lane = Lane.parse(text)
            counts[lane.queue, lane.job, kind] += number
    return counts


def running_jobs(db: Database) -> set[str]:
    return {job for (job,) in db.rows("SELECT job FROM runs WHERE state = 'running'")}


def running_by_node(db: Database) -> dict[str, int]:
    return dict(db.rows("SELECT node, count(*) FROM runs WHERE state = 'running' GROUP BY node"))


def lock_holders(db: Database) -> dict[str, int]:
    return dict(db.rows("SELECT name, run FROM locks"))


def family_is_open(db: Database, root: int) -> bool:
    """Whether a run, or anything that it called or hooked, is unfinished."""
    return any(
        db.value(f"SELECT 1 FROM runs WHERE {column} = ? AND ended_at IS NULL LIMIT 1", root)
        for column in ("id", "root")
    )


def family_is_busy(db: Database, root: int) -> bool:
    """Whether any descendant is running, or will be without anyone's help."""
    defined = "SELECT 1 FROM listings WHERE job = runs.job AND definition IS NOT NULL"
    due = f"state = 'queued' AND (due_at IS NULL OR attempt > 1) AND EXISTS ({defined})"
    sql = f"SELECT 1 FROM runs WHERE root = ? AND ended_at IS NULL AND (state = 'running' OR {due})"
    return bool(db.value(f"{sql} LIMIT 1", root))


def callers(db: Database, run: int) -> list[tuple[int, str, str]]:
    """(id, job, queue) of a run and of the running runs above it that called it."""
    return db.rows(
        "WITH RECURSIVE chain (id, job, queue, parent, origin) AS ("
        " SELECT id, job, queue, parent, origin FROM runs WHERE id = ? UNION ALL"
        " SELECT runs.id, runs.job, runs.queue, runs.parent, runs.origin FROM runs JOIN chain"
        " ON runs.id = chain.parent WHERE chain.origin = 'call' AND runs.ended_at IS NULL"
        ") SELECT id, job, queue FROM chain",
        run,
    )


def open_calls(db: Database, parents: list[int]) -> set[tuple[int, str]]:
    """(parent, job) of the unfinished runs that these have called."""
    sql = "SELECT DISTINCT parent, job FROM runs WHERE parent = ANY(?) AND origin = 'call'"
    return set(db.rows(f"{sql} AND ended_at IS NULL", parents))


def children(db: Database, parent: int, limit: int) -> tuple[list[Run], int]:
    """The first of the runs that a run called or set off, and the number of all."""
    count = db.value("SELECT count(*) FROM runs WHERE parent = ?", parent)
    return _select(db, "parent = ? ORDER BY id LIMIT ?", parent, limit) if count else [], count


def recently_ended(db: Database, job: str, limit: int) -> list[Run]:
    """The oldest first. Starting from the last that ended passes over any backlog."""
    last = db.value("SELECT max(last_run) FROM totals WHERE job = ?", job) or 0
    where = "job = ? AND id <= ? AND ended_at IS NOT NULL ORDER BY id DESC LIMIT ?"
    return _select(db, where, job, last, limit)[::-1]
