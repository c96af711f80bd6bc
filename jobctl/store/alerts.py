"""Alerts in the outbox: the events that runners post, and the letters that come of them.

Letters wait in lanes, one for each job and target. A lane is a topic, its letters leave in order,
and one note holds its lease and its retry delay, so the order holds across nodes too.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from jobctl.store import notes, outbox, runners
from jobctl.store.database import Database

_LANE = "letter/"
_PAGE = 50
_SILENT_AFTER = 10.0


class Posted(NamedTuple):
    id: int
    node: str
    at: float
    data: dict[str, Any]


def _beyond(prefix: str) -> str:
    """The least text after all that start with a prefix that ends in a slash."""
    return prefix[:-1] + "0"


def _first(db: Database, topic: str, after: tuple[float, int], limit: int) -> list[Posted]:
    rows = db.rows(
        "SELECT id, node, due_at, data FROM outbox WHERE topic = ? AND due_at >= ?"
        " AND (due_at > ? OR id > ?) ORDER BY due_at, id LIMIT ?",
        *(topic, after[0], *after, limit),
    )
    return [Posted(id, node, at, json.loads(data)) for id, node, at, data in rows]


def events(db: Database) -> Iterator[list[Posted]]:
    """Those of all nodes in the order of their commits, a page at a time."""
    after = 0.0, 0
    while page := _first(db, "alert", after, _PAGE):
        yield page
        after = page[-1].at, page[-1].id


def consume(db: Database, ids: list[int]) -> set[int]:
    """Returns those that no other process has taken."""
    return {id for (id,) in db.rows("DELETE FROM outbox WHERE id = ANY(?) RETURNING id", ids)}


def post_letter(db: Database, lane: str, node: str, letter: dict[str, Any]) -> None:
    outbox.post(db, _LANE + lane, node, [letter])


def lanes(db: Database) -> list[str]:
    """Those that hold a letter. It hops through the index."""
    following = "SELECT min(topic) FROM outbox WHERE topic > {} AND topic < ?"
    rows = db.rows(
        f"WITH RECURSIVE lanes (name) AS ({following.format('?')} UNION ALL"
        f" SELECT ({following.format('name')}) FROM lanes WHERE name IS NOT NULL)"
        " SELECT name FROM lanes WHERE name IS NOT NULL",
        *(_LANE, _beyond(_LANE), _beyond(_LANE)),
    )
    return [topic.removeprefix(_LANE) for (topic,) in rows]


def head(db: Database, lane: str) -> Posted | None:
    return next(iter(_first(db, _LANE + lane, (0.0, 0), 1)), None)


def expire(db: Database, lane: str, before: float) -> int:
    return db.execute("DELETE FROM outbox WHERE topic = ? AND due_at < ?", _LANE + lane, before)


def note(db: Database, kind: str, subject: str) -> Any:
    return notes.get(db, f"alert/{kind}/{subject}")


def set_note(db: Database, kind: str, subject: str, value: object) -> None:
    notes.put(db, f"alert/{kind}/{subject}", value)


def all_notes(db: Database, kind: str) -> dict[str, Any]:
    prefix = f"alert/{kind}/"
    sql = "SELECT name, value FROM notes WHERE name > ? AND name < ?"
    rows = db.rows(sql, prefix, _beyond(prefix))
    return {name.removeprefix(prefix): json.loads(value) for name, value in rows}


def last_successes(db: Database, jobs: list[str]) -> dict[str, float]:
    sql = "SELECT job, last_at FROM totals WHERE job = ANY(?) AND state = 'succeeded'"
    return dict(db.rows(sql, jobs))


def broken_sources(db: Database) -> list[str]:
    """On any node."""
    return [path for (path,) in db.rows("SELECT source FROM listings WHERE error IS NOT NULL")]


def nodes_up(db: Database) -> set[str]:
    """Empty for an embedded ledger, whose only node is the one that asks."""
    daemons = [e for e in runners.registered(db) if e.kind == "daemon"] if db.clustered else []
    return {each.node for each in daemons if db.now() - each.seen_at < _SILENT_AFTER}
