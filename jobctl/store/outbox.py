"""Messages for the world outside, stored with the change that caused them and sent later."""

import json
from typing import Any, NamedTuple

from jobctl.store.database import Database


class Message(NamedTuple):
    id: int
    node: str
    data: Any
    tries: int


def post(db: Database, topic: str, node: str, messages: list[Any]) -> None:
    now = db.now()
    with db.transaction():
        rows = [(topic, node, json.dumps(data), now) for data in messages]
        db.insert_many("outbox", "topic, node, data, due_at", rows)
        db.ring("outbox")


def take(db: Database, topic: str, limit: int, lease: float, nodes: list[str]) -> list[Message]:
    """Due messages of these nodes. They come back after `lease` unless they are done by then."""
    with db.transaction():
        now = db.now()
        rows = db.rows(
            "SELECT id, node, data, tries FROM outbox WHERE topic = ? AND due_at <= ?"
            " AND node = ANY(?) ORDER BY due_at, id LIMIT ?",
            *(topic, now, nodes, limit),
        )
        sql = "UPDATE outbox SET due_at = ?, tries = tries + 1 WHERE id = ANY(?)"
        db.execute(sql, now + lease, [row[0] for row in rows])
    return [Message(id, node, json.loads(data), tries) for id, node, data, tries in rows]


def done(db: Database, ids: list[int]) -> None:
    with db.transaction():
        db.execute("DELETE FROM outbox WHERE id = ANY(?)", ids)
