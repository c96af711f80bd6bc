"""Small facts that all nodes share, such as which failures have been reported."""

import json
from typing import Any

from jobctl.store.database import Database


def get(db: Database, name: str) -> Any:
    return json.loads(db.value("SELECT value FROM notes WHERE name = ?", name) or "null")


def put(db: Database, name: str, value: object) -> None:
    """None deletes the note."""
    with db.transaction():
        db.execute("DELETE FROM notes WHERE name = ?", name)
        if value is not None:
            db.execute("INSERT INTO notes VALUES (?, ?)", name, json.dumps(value))
