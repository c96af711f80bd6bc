"""Bounds the outbox of a topic whose receiver is away."""

from jobctl.store.database import Database

_CHUNK = 2000  # deleted in one transaction, which keeps slots waiting meanwhile


def drop_oldest(db: Database, topic: str, node: str, keep: int) -> int:
    """Delete all but a node's newest `keep` messages. Returns how many went."""
    ours = "SELECT id FROM outbox WHERE topic = ? AND node = ?"
    surplus = f"{ours} ORDER BY id DESC LIMIT ? OFFSET ?"
    ids = [message for (message,) in db.rows(surplus, topic, node, 1 << 62, keep)]
    for start in range(0, len(ids), _CHUNK):
        with db.transaction():
            db.execute("DELETE FROM outbox WHERE id = ANY(?)", ids[start : start + _CHUNK])
    return len(ids)


def is_waiting(db: Database, topic: str) -> bool:
    return bool(db.value("SELECT 1 FROM outbox WHERE topic = ? LIMIT 1", topic))
